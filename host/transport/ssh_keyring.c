#include "host/transport/ssh_keyring.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "host/transport/ssh_await.h"
#include "host/transport/ssh_wire.h"

/* From the ssh-agent protocol. */
enum {
    REQUEST_IDENTITIES = 11,
    IDENTITIES_ANSWER = 12,
    SIGN_REQUEST = 13,
    MAX_MESSAGE_BYTES = 256 * 1024
};

struct relay {
    int libssh_socket;
    int keyring_socket;
    GBytes *offered;
    GBytes *signer;
};

static GByteArray *message_new(guint8 type) {
    return g_byte_array_append(g_byte_array_new(), &type, 1);
}

static bool send_message(int fd, struct wire_span message) {
    g_autoptr(GByteArray) framed = g_byte_array_new();
    wire_put_string(framed, message);
    return TEMP_FAILURE_RETRY(send(fd, framed->data, framed->len, MSG_NOSIGNAL)) == (ssize_t)framed->len;
}

static GBytes *receive_message(int fd) {
    guint32 size;
    if (TEMP_FAILURE_RETRY(recv(fd, &size, sizeof size, MSG_WAITALL)) != sizeof size)
        return NULL;
    size = GUINT32_FROM_BE(size);
    if (size == 0 || size > MAX_MESSAGE_BYTES)
        return NULL;
    g_autofree void *bytes = g_malloc(size);
    if (TEMP_FAILURE_RETRY(recv(fd, bytes, size, MSG_WAITALL)) != (ssize_t)size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static GBytes *exchange(int fd, const GByteArray *request) {
    return send_message(fd, (struct wire_span){request->data, request->len}) ? receive_message(fd) : NULL;
}

static char *socket_path(const struct ssh_settings *settings) {
    if (!ssh_settings_has(settings, "identityagent"))
        return g_strdup(g_getenv("SSH_AUTH_SOCK"));
    const char *value = ssh_settings_text(settings, "identityagent");
    if (!value)
        return NULL;
    if (g_str_equal(value, "SSH_AUTH_SOCK") || (value[0] == '$' && value[1] != '{'))
        return g_strdup(g_getenv(value + (value[0] == '$')));
    return ssh_settings_expand_path(settings, value);
}

static void list_keys(struct ssh_keyring *keyring) {
    g_autoptr(GByteArray) request = message_new(REQUEST_IDENTITIES);
    g_autoptr(GBytes) answer = exchange(keyring->socket, request);
    if (!answer)
        return;
    struct wire_span rest = wire_span_of(answer), type, key, comment;
    guint32 count;
    if (!wire_take(&rest, 1, &type) || *type.bytes != IDENTITIES_ANSWER || !wire_take_u32(&rest, &count))
        return;
    while (wire_take_string(&rest, &key) && wire_take_string(&rest, &comment))
        g_ptr_array_add(keyring->keys, g_bytes_new(key.bytes, key.size));
}

struct ssh_keyring *ssh_keyring_open(const struct ssh_settings *settings) {
    g_autofree char *path = socket_path(settings);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || !*path || g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return NULL;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return NULL;
    struct ssh_keyring *keyring = g_new(struct ssh_keyring, 1);
    keyring->socket = fd_steal(&fd);
    keyring->keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    list_keys(keyring);
    return keyring;
}

void ssh_keyring_destroy(struct ssh_keyring *keyring) {
    close(keyring->socket);
    g_ptr_array_unref(keyring->keys);
    g_free(keyring);
}

static GBytes *answer_request(const struct relay *relay, GBytes *request) {
    struct wire_span rest = wire_span_of(request), type, key;
    if (!wire_take(&rest, 1, &type))
        return NULL;
    if (*type.bytes == REQUEST_IDENTITIES) {
        GByteArray *answer = message_new(IDENTITIES_ANSWER);
        wire_put_u32(answer, 1);
        wire_put_string(answer, wire_span_of(relay->offered));
        wire_put_u32(answer, 0); /* an empty comment */
        return g_byte_array_free_to_bytes(answer);
    }
    if (*type.bytes != SIGN_REQUEST || !wire_take_string(&rest, &key))
        return NULL;
    g_autoptr(GByteArray) forwarded = message_new(SIGN_REQUEST);
    wire_put_string(forwarded, wire_span_of(relay->signer));
    g_byte_array_append(forwarded, rest.bytes, (guint)rest.size);
    return exchange(relay->keyring_socket, forwarded);
}

static void *run_relay(void *context) {
    const struct relay *relay = context;
    for (;;) {
        g_autoptr(GBytes) request = receive_message(relay->libssh_socket);
        g_autoptr(GBytes) answer = request ? answer_request(relay, request) : NULL;
        if (!answer || !send_message(relay->libssh_socket, wire_span_of(answer)))
            break;
    }
    shutdown(relay->libssh_socket, SHUT_RDWR);
    return NULL;
}

int ssh_keyring_log_in(const struct ssh_keyring *keyring, ssh_session session, GBytes *offered, GBytes *signer) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return SSH_AUTH_DENIED;
    struct relay relay = {ends[0], keyring->socket, offered, signer};
    GThread *thread = g_thread_new("ssh-agent relay", run_relay, &relay);
    ssh_set_agent_socket(session, ends[1]);
    int result = AWAIT_AUTH(session, AUTH_TIMEOUT_S, ssh_userauth_agent(session, NULL));
    ssh_set_agent_socket(session, SSH_INVALID_SOCKET);
    close(ends[1]);
    g_thread_join(thread);
    close(ends[0]);
    /* An ssh-agent that declines to sign is an error to libssh, but other keys may still do. */
    return result == SSH_AUTH_ERROR && !ssh_await_is_futile(session) ? SSH_AUTH_DENIED : result;
}
