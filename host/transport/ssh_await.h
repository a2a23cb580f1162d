/* Waiting on a non-blocking libssh session.
 *
 * libssh's blocking mode is never used: when a server disconnects during a login, it waits out the whole timeout. */
#pragma once

#include <errno.h>
#include <libssh/libssh.h>
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

static inline bool ssh_await_is_futile(ssh_session session) {
    return !ssh_is_connected(session) || (ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

static inline struct pollfd ssh_await_events(ssh_session session) {
    bool wants_write = (ssh_get_poll_flags(session) & SSH_WRITE_PENDING) != 0;
    return (struct pollfd){.fd = ssh_get_fd(session), .events = wants_write ? POLLIN | POLLOUT : POLLIN};
}

/* Whether a call that gave `*result` should be made again, once the socket is ready. */
static inline bool ssh_await_repeat(ssh_session session, int timeout_s, int *result) {
    if (*result == SSH_AUTH_AGAIN && ssh_await_is_futile(session))
        *result = SSH_AUTH_ERROR;
    struct pollfd events = ssh_await_events(session);
    return *result == SSH_AUTH_AGAIN && TEMP_FAILURE_RETRY(poll(&events, 1, timeout_s * 1000)) > 0;
}

/* The result of one of libssh's ssh_userauth calls, or SSH_AUTH_AGAIN if the server was silent for `timeout_s`. */
#define AWAIT_AUTH(session, timeout_s, call)                                                                           \
    __extension__({                                                                                                    \
        int awaited;                                                                                                   \
        do                                                                                                             \
            awaited = (call);                                                                                          \
        while (ssh_await_repeat(session, timeout_s, &awaited));                                                        \
        awaited;                                                                                                       \
    })

/* A server may spend a while on a reverse look-up before it answers the first request. */
enum {
    AUTH_TIMEOUT_S = 30
};
