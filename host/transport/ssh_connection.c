#include "host/transport/ssh_connection.h"

#include <fcntl.h>
#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/clock.h"
#include "host/transport/command.h"
#include "host/transport/ssh_await.h"
#include "host/transport/ssh_host_key.h"
#include "host/transport/ssh_login.h"
#include "host/transport/ssh_proxy.h"
#include "host/transport/tcp_dial.h"

enum {
    DEFAULT_PATIENCE_S = 15,
    MAX_TIMEOUT_S = 86400,
    PROXY_ATTEND_MS = 50,
    PING_INTERVAL_MS = 1000,
    LEAST_PACKET_BYTES = 64, /* real servers take 32 KiB */
};

struct ssh_connection {
    char *name;
    ssh_session session;
    ssh_event event;
    struct ssh_proxy *proxy;
    struct ssh_counter_struct traffic;
    char *loss; /* why it is lost, or NULL */

    bool watching;
    int patience_s;
    uint64_t heard_bytes;
    uint64_t silent_ns; /* time spent waiting since then: time at a prompt does not count */
};

DEFINE_AUTO(ssh_connection)

/* libssh drops the names that it does not know from a list, and fails if none is left. */
static struct error *set_algorithms(ssh_session session, enum ssh_options_e option, const char *setting,
                                    const char *list) {
    if (list && ssh_options_set(session, option, list) < 0)
        return error_advise(error_new("libssh has none of the configured %s (%s)", setting, list),
                            "add another to that setting of the SSH configuration");
    return NULL;
}

static struct error *configure(ssh_session session, const struct ssh_settings *settings) {
    /* The host's name would serve only for what is done here instead, and libssh refuses some that ssh takes. */
    if (ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false}) < 0 ||
        ssh_options_set(session, SSH_OPTIONS_HOST, "target") < 0 ||
        ssh_options_set(session, SSH_OPTIONS_USER, settings->user) < 0 ||
        ssh_options_set(session, SSH_OPTIONS_KNOWNHOSTS, "/dev/null") < 0 ||
        ssh_options_set(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null") < 0)
        return error_new("cannot configure libssh: %s", ssh_get_error(session));
    int rsa_bits = ssh_settings_number(settings, "requiredrsasize", 0);
    ssh_options_set(session, SSH_OPTIONS_RSA_MIN_SIZE, &rsa_bits);

    g_autofree char *host_keys = ssh_host_key_algorithms(settings);
    const char *user_keys = ssh_settings_text(settings, "pubkeyacceptedalgorithms")
                                ?: ssh_settings_text(settings, "pubkeyacceptedkeytypes");
    const char *ciphers = ssh_settings_text(settings, "ciphers");
    const char *macs = ssh_settings_text(settings, "macs");
    TRY(set_algorithms(session, SSH_OPTIONS_HOSTKEYS, "HostKeyAlgorithms", host_keys));
    TRY(set_algorithms(session, SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, "PubkeyAcceptedAlgorithms", user_keys));
    TRY(set_algorithms(session, SSH_OPTIONS_KEY_EXCHANGE, "KexAlgorithms",
                       ssh_settings_text(settings, "kexalgorithms")));
    TRY(set_algorithms(session, SSH_OPTIONS_CIPHERS_C_S, "Ciphers", ciphers));
    TRY(set_algorithms(session, SSH_OPTIONS_CIPHERS_S_C, "Ciphers", ciphers));
    TRY(set_algorithms(session, SSH_OPTIONS_HMAC_C_S, "MACs", macs));
    return set_algorithms(session, SSH_OPTIONS_HMAC_S_C, "MACs", macs);
}

/* OpenSSH's server leaves Nagle's algorithm on until a command runs, so a delayed ACK would hold up its next reply by
 * 40 ms. On a proxy's socket this does nothing. */
static void acknowledge_now(const struct ssh_connection *connection) {
    setsockopt(ssh_get_fd(connection->session), IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

static struct error *handshake_error(struct ssh_connection *connection) {
    const char *cause = ssh_get_error(connection->session);
    if (strstr(cause, "no match for method"))
        return error_advise(error_new("%s shares no algorithm with this machine: %s", connection->name, cause),
                            "allow one of the server's in the SSH configuration; an old server often needs "
                            "`HostKeyAlgorithms +ssh-rsa` and `PubkeyAcceptedAlgorithms +ssh-rsa`");
    g_autofree char *proxy_end = connection->proxy ? ssh_proxy_describe_end(connection->proxy) : NULL;
    if (proxy_end)
        return error_advise(error_new("cannot connect to %s: its proxy %s", connection->name, proxy_end),
                            "see what the proxy printed above, and check ProxyJump or ProxyCommand");
    return error_advise(error_new("the SSH handshake with %s failed: %s", connection->name, cause),
                        "check that an SSH server runs on that port, and that `ssh -v` reaches it");
}

static struct error *shake_hands(struct ssh_connection *connection, int timeout_s) {
    uint64_t timeout_ns = (uint64_t)timeout_s * NS_PER_S;
    uint64_t deadline_ns = clock_now_ns() + timeout_ns;
    int result;
    while ((result = ssh_connect(connection->session)) == SSH_AGAIN) {
        if (connection->proxy && ssh_proxy_attend(connection->proxy))
            deadline_ns = clock_now_ns() + timeout_ns;
        if (clock_now_ns() > deadline_ns)
            return error_advise(error_new("%s timed out: no SSH handshake within %d s", connection->name, timeout_s),
                                "check that an SSH server runs on that port, or raise ConnectTimeout");
        acknowledge_now(connection);
        struct pollfd own = ssh_await_events(connection->session);
        TRY(command_poll(&own, 1, NULL, 0, PROXY_ATTEND_MS));
    }
    return result == SSH_OK ? NULL : handshake_error(connection);
}

static struct error *establish(struct ssh_connection *connection, const struct ssh_settings *settings) {
    int timeout_s = MIN(ssh_settings_number(settings, "connecttimeout", 0), MAX_TIMEOUT_S) ?: DEFAULT_PATIENCE_S;
    connection->patience_s = MAX(timeout_s, DEFAULT_PATIENCE_S);

    g_auto(GStrv) proxy_argv = NULL;
    TRY(ssh_proxy_command(settings, &proxy_argv));
    int fd = -1;
    TRY(proxy_argv ? ssh_proxy_start(proxy_argv, &connection->proxy, &fd) : tcp_dial(settings, timeout_s * 1000, &fd));
    ssh_options_set(connection->session, SSH_OPTIONS_FD, &fd);
    struct error *error = shake_hands(connection, timeout_s);
    if (connection->proxy)
        ssh_proxy_reclaim_terminal(connection->proxy);
    /* libssh has made the socket blocking, and so a write to a frozen peer would never return. */
    if (!error)
        fcntl(fd, F_SETFL, O_NONBLOCK);
    return error;
}

/* Even a client's session queues the requests that its peer makes, without limit, unless a callback takes them. */
static int refuse_request(ssh_session session, ssh_message request, void *context) {
    (void)session, (void)request, (void)context;
    return 1;
}

/* libssh 0.10 takes 10 bytes off the server's maximum packet size, and if that leaves none, a write queues empty
 * packets for ever. Only its log tells that size. A second confirmation of a channel changes the size untold. */
static void check_packet_size(int level, const char *function, const char *line, void *context) {
    (void)level;
    struct ssh_connection *connection = context;
    if (connection->loss || !g_str_equal(function, "ssh_packet_channel_open_conf"))
        return;
    static const char label[] = "maxpacket : ";
    const char *size = strstr(line, label);
    if (size && g_ascii_strtoull(size + strlen(label), NULL, 10) < LEAST_PACKET_BYTES)
        connection->loss = g_strdup_printf("its SSH server takes packets of only %s bytes", size + strlen(label));
    else if (strstr(line, "incorrect channel state"))
        connection->loss = g_strdup("its SSH server confirmed a channel twice");
}

struct error *ssh_connection_open(const struct ssh_settings *settings, struct ssh_connection **connection) {
    AUTO(ssh_connection) opened = g_new0(struct ssh_connection, 1);
    opened->name = g_strdup(settings->alias);
    opened->watching = true;
    ssh_session session = opened->session = ssh_new();
    if (!session)
        return error_new("cannot initialize libssh");
    ssh_set_blocking(session, 0);
    ssh_set_message_callback(session, refuse_request, NULL);
    ssh_set_counters(session, &opened->traffic, NULL);
    TRY(configure(session, settings));
    TRY(establish(opened, settings));

    bool doubtful_host;
    TRY(ssh_host_key_verify(session, settings, &doubtful_host));
    TRY(ssh_login(session, settings, doubtful_host));

    opened->event = ssh_event_new();
    if (!opened->event || ssh_event_add_session(opened->event, session) != SSH_OK)
        return error_new("cannot initialize libssh's event loop");
    ssh_set_log_callback(check_packet_size);
    ssh_set_log_userdata(opened);
    ssh_set_log_level(SSH_LOG_PROTOCOL);
    *connection = STEAL(opened);
    return NULL;
}

void ssh_connection_destroy(struct ssh_connection *connection) {
    ssh_set_log_level(SSH_LOG_NOLOG);
    if (connection->event) {
        ssh_event_remove_session(connection->event, connection->session);
        ssh_event_free(connection->event);
    }
    if (connection->session) {
        /* libssh closes a socket that it was given after an error, but not when it disconnects. */
        int fd = ssh_get_fd(connection->session);
        ssh_set_fd_towrite(connection->session);
        ssh_disconnect(connection->session);
        ssh_free(connection->session);
        fd_close(&fd);
    }
    g_clear_pointer(&connection->proxy, ssh_proxy_destroy);
    g_free(connection->name);
    g_free(connection->loss);
    g_free(connection);
}

ssh_session ssh_connection_session(const struct ssh_connection *connection) {
    return connection->session;
}

bool ssh_connection_pump(struct ssh_connection *connection) {
    if (connection->loss)
        return false;
    uint64_t moved_bytes = connection->traffic.in_bytes + connection->traffic.out_bytes;
    bool has_failed = ssh_await_is_futile(connection->session) || ssh_event_dopoll(connection->event, 0) == SSH_ERROR ||
                      ssh_await_is_futile(connection->session);
    if (has_failed && !connection->loss)
        connection->loss = g_strdup(ssh_get_error(connection->session));
    return connection->traffic.in_bytes + connection->traffic.out_bytes != moved_bytes;
}

bool ssh_connection_is_congested(const struct ssh_connection *connection) {
    return (ssh_get_status(connection->session) & SSH_WRITE_PENDING) != 0;
}

bool ssh_connection_is_lost(const struct ssh_connection *connection) {
    return connection->loss != NULL;
}

struct error *ssh_connection_check(const struct ssh_connection *connection) {
    if (!connection->loss)
        return NULL;
    return error_advise(error_new("the connection to %s was lost: %s", connection->name, connection->loss),
                        "check the network, and that the target is still up");
}

static void watch(struct ssh_connection *connection, uint64_t waited_ns) {
    if (connection->traffic.in_bytes != connection->heard_bytes) {
        connection->heard_bytes = connection->traffic.in_bytes;
        connection->silent_ns = 0;
        return;
    }
    uint64_t interval_ns = PING_INTERVAL_MS * NS_PER_MS;
    uint64_t pings = connection->silent_ns / interval_ns;
    connection->silent_ns += MIN(waited_ns, interval_ns);
    if (connection->silent_ns >= (uint64_t)connection->patience_s * NS_PER_S)
        connection->loss = g_strdup_printf("no answer for %d s", connection->patience_s);
    else if (connection->silent_ns / interval_ns > pings)
        ssh_send_keepalive(connection->session); /* its result means nothing, but the answer counts as traffic */
}

struct error *ssh_connection_wait(struct ssh_connection *connection, struct pollfd *others, size_t other_count,
                                  int timeout_ms) {
    if (connection->loss || ssh_await_is_futile(connection->session))
        timeout_ms = 0;
    else if (connection->watching && (timeout_ms < 0 || timeout_ms > PING_INTERVAL_MS))
        timeout_ms = PING_INTERVAL_MS;
    if (connection->watching)
        acknowledge_now(connection);
    uint64_t start_ns = clock_now_ns();
    struct pollfd own = ssh_await_events(connection->session);
    TRY(command_poll(&own, 1, others, other_count, timeout_ms));
    ssh_connection_pump(connection);
    if (connection->watching && !connection->loss)
        watch(connection, clock_now_ns() - start_ns);
    return NULL;
}

void ssh_connection_stop_watching(struct ssh_connection *connection) {
    connection->watching = false;
}
