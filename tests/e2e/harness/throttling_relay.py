"""A loopback relay to a loopback port that is as slow as a poor link."""

import contextlib
import select
import socket
import threading
import time
from typing import Self

CHUNK_BYTES = 1460
# Loopback's own buffers grow to megabytes, and would absorb a short run whole.
BUFFER_BYTES = 16 << 10


class ThrottlingRelay:
    """Carries one connection. What the server sends is limited to `bits_per_s`, and counted in `carried_bytes`."""

    def __init__(self, server_port: int, bits_per_s: float):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self.carried_bytes = 0
        self._server_port = server_port
        self._bits_per_s = bits_per_s
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _relay(self) -> None:
        with contextlib.suppress(OSError), self._listener.accept()[0] as client, socket.socket() as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
            server.connect(("127.0.0.1", self._server_port))
            while data := (source := select.select([client, server], [], [])[0][0]).recv(CHUNK_BYTES):
                if source is server:
                    time.sleep(8 * len(data) / self._bits_per_s)
                    self.carried_bytes += len(data)
                (client if source is server else server).sendall(data)
