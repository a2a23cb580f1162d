#include "host/transport/tcp_dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static int address_family(const struct ssh_settings *settings) {
    const char *family = ssh_settings_text(settings, "addressfamily") ?: "any";
    return g_str_equal(family, "inet") ? AF_INET : g_str_equal(family, "inet6") ? AF_INET6 : AF_UNSPEC;
}

static bool bind_source(int fd, int family, const char *source) {
    struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    g_autoptr(AddressList) addresses = NULL;
    return getaddrinfo(source, NULL, &hints, &addresses) == 0 &&
           bind(fd, addresses->ai_addr, addresses->ai_addrlen) == 0;
}

/* Returns 0 or an errno. */
static int connect_to(const struct addrinfo *address, const char *source, int timeout_ms, int *connected) {
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    if (source && !bind_source(fd, address->ai_family, source))
        return EADDRNOTAVAIL;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
        return errno;

    struct pollfd writable = {.fd = fd, .events = POLLOUT};
    if (TEMP_FAILURE_RETRY(poll(&writable, 1, timeout_ms)) == 0)
        return ETIMEDOUT;
    int errnum = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum}) < 0)
        return errno;
    if (errnum == 0)
        *connected = fd_steal(&fd);
    return errnum;
}

struct error *tcp_dial(const struct ssh_settings *settings, int timeout_ms, int *fd) {
    struct addrinfo hints = {.ai_family = address_family(settings), .ai_socktype = SOCK_STREAM};
    g_autoptr(AddressList) addresses = NULL;
    int failure = getaddrinfo(settings->host_name, settings->port, &hints, &addresses);
    if (failure)
        return error_advise(
            error_new("cannot resolve the host name %s: %s", settings->host_name, gai_strerror(failure)),
            "check its spelling%s, or give its address: as --target=ADDRESS, or as HostName under "
            "`Host %s` in the SSH configuration",
            hints.ai_family == AF_UNSPEC ? "" : " and AddressFamily", settings->alias);

    int errnum = 0;
    int attempts = MAX(1, ssh_settings_number(settings, "connectionattempts", 1));
    for (int attempt = 0; attempt < attempts; attempt++) {
        if (attempt > 0)
            g_usleep(G_USEC_PER_SEC);
        for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
            errnum = connect_to(address, ssh_settings_text(settings, "bindaddress"), timeout_ms, fd);
            if (errnum == 0)
                return NULL;
        }
    }
    return error_advise(error_from_errno(errnum, "cannot connect to %s (%s port %s)", settings->alias,
                                         settings->host_name, settings->port),
                        errnum == ECONNREFUSED ? "check that an SSH server runs there, and on that port"
                                               : "check that the target is up and reachable from this machine");
}
