/* A direct TCP connection to an SSH server. */
#pragma once

#include "host/transport/ssh_settings.h"

/* Tries each of the host's addresses for up to `timeout_ms`. The socket is non-blocking, with Nagle's delay off. */
MUST_USE struct error *tcp_dial(const struct ssh_settings *settings, int timeout_ms, int *fd);
