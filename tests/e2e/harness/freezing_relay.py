"""A loopback relay to a loopback port that can go silent, as a link does when its far end loses power."""

import contextlib
import math
import select
import socket
import threading


class FreezingRelay:
    """Carries one connection, until `freeze` is called or `freeze_after_bytes` have gone towards the server."""

    def __init__(self, server_port, freeze_after_bytes=math.inf):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._server_port = server_port
        self._bytes_left = freeze_after_bytes
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def frozen(self):
        return self._bytes_left <= 0

    def freeze(self):
        self._bytes_left = 0

    def thaw(self):
        self._bytes_left = math.inf

    def close(self):
        self._closing.set()
        self._thread.join()
        self._listener.close()

    def _readable(self, *sockets):
        """Waits for some of the sockets. Gives none once the relay is closing."""
        while not self._closing.is_set():
            if (ready := select.select(() if self.frozen else sockets, [], [], 0.05)[0]) and not self.frozen:
                return ready
        return []

    def _relay(self):
        if not self._readable(self._listener):
            return
        client, _ = self._listener.accept()
        server = socket.create_connection(("127.0.0.1", self._server_port))
        with client, server, contextlib.suppress(ConnectionError):
            while ready := self._readable(client, server):
                data = ready[0].recv(65536)
                if not data:
                    return
                (server if ready[0] is client else client).sendall(data)
                if ready[0] is client:
                    self._bytes_left -= len(data)
