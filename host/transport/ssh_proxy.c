#include "host/transport/ssh_proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "host/transport/child_process.h"
#include "host/transport/ssh_address.h"

#define NEXT_HOP "[%h]:%p"

enum {
    STATUS_WAIT_MS = 500,
    END_GRACE_MS = 20,
    /* Quoting triples the command with each hop. */
    MAX_HOPS = 6,
};

struct ssh_proxy {
    pid_t pid;
    bool reaped;
    int wait_status;
    int lent_terminal; /* -1 unless the proxy has it */
    struct termios terminal_settings;
};

/* `reach` is the option that leads to this hop, or NULL. */
static char **hop_command(const struct ssh_settings *settings, const struct ssh_address *hop, const char *reach,
                          const char *destination) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "ssh");
    if (settings->config_file)
        g_strv_builder_add_many(builder, "-F", settings->config_file, NULL);
    if (reach)
        g_strv_builder_add_many(builder, "-o", reach, NULL);
    if (hop->user)
        g_strv_builder_add_many(builder, "-l", hop->user, NULL);
    if (hop->port)
        g_strv_builder_add_many(builder, "-p", hop->port, NULL);
    g_strv_builder_add_many(builder, "-W", destination, "--", hop->host, NULL);
    return g_strv_builder_end(builder);
}

/* The next hop's ssh is to expand the tokens of NEXT_HOP, and no others. */
static char *as_proxy_option(char *const *argv) {
    GString *option = g_string_new("ProxyCommand");
    for (char *const *word = argv; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_autoptr(GString) text = g_string_new(quoted);
        if (!g_str_equal(*word, NEXT_HOP))
            g_string_replace(text, "%", "%%", 0);
        g_string_append_printf(option, " %s", text->str);
    }
    return g_string_free(option, FALSE);
}

/* Each hop is reached through the one before. `ssh -J` would do the same, but it passes on the configuration's path
 * without quotes. */
static struct error *jump_command(const struct ssh_settings *settings, const char *jump, char ***argv) {
    g_autofree char *expanded = ssh_settings_expand_tokens(settings, jump);
    g_auto(GStrv) hops = g_strsplit(expanded, ",", -1);
    if (g_strv_length(hops) > MAX_HOPS)
        return error_advise(error_new("ProxyJump has more than %d hops", MAX_HOPS),
                            "give the earlier hops as the ProxyJump of a later one");
    g_autofree char *target = g_strdup_printf("[%s]:%s", settings->host_name, settings->port);
    g_auto(GStrv) command = NULL;
    for (char **name = hops; *name; name++) {
        AUTO(ssh_address) hop = NULL;
        TRY(error_wrap(ssh_address_parse(*name, &hop), "ProxyJump"));
        g_autofree char *reach = command ? as_proxy_option(command) : NULL;
        g_strfreev(command);
        command = hop_command(settings, hop, reach, name[1] ? NEXT_HOP : target);
    }
    *argv = STEAL(command);
    return NULL;
}

struct error *ssh_proxy_command(const struct ssh_settings *settings, char ***argv) {
    *argv = NULL;
    const char *jump = ssh_settings_text(settings, "proxyjump");
    if (jump)
        return jump_command(settings, jump, argv);
    const char *command = ssh_settings_text(settings, "proxycommand");
    if (!command)
        return NULL;
    if (ssh_settings_enabled(settings, "proxyusefdpass"))
        return error_advise(error_new("ProxyUseFdpass is not supported"),
                            "use a ProxyCommand that relays through its stdin and stdout");

    g_autofree char *expanded = ssh_settings_expand_tokens(settings, command);
    g_autofree char *script = g_strconcat("exec ", expanded, NULL);
    const char *shell = g_getenv("SHELL");
    *argv = g_strdupv((char *[]){(char *)(shell && *shell ? shell : "/bin/sh"), "-c", script, NULL});
    return NULL;
}

struct error *ssh_proxy_start(char *const *argv, struct ssh_proxy **proxy, int *fd) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(errno, "cannot create a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    struct child_plan plan = {
        .argv = (const char *const *)argv, .program_fd = -1, .keep_terminal = true, .end_with_parent = true};
    pid_t pid;
    TRY(child_process_start(&plan, (int[]){theirs, theirs, STDERR_FILENO}, &pid));
    *proxy = g_new(struct ssh_proxy, 1);
    **proxy = (struct ssh_proxy){.pid = pid, .lent_terminal = -1};
    *fd = fd_steal(&ours);
    return NULL;
}

static void lend_terminal(struct ssh_proxy *proxy) {
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    /* If this job is in the background itself, tcdrain stops it until the user brings it forward. */
    if (terminal >= 0 && tcdrain(terminal) == 0 && tcgetattr(terminal, &proxy->terminal_settings) == 0 &&
        tcsetpgrp(terminal, proxy->pid) == 0)
        proxy->lent_terminal = fd_steal(&terminal);
}

bool ssh_proxy_attend(struct ssh_proxy *proxy) {
    siginfo_t stop = {0};
    if (waitid(P_PID, (id_t)proxy->pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid == proxy->pid) {
        if (proxy->lent_terminal < 0)
            lend_terminal(proxy);
        if (proxy->lent_terminal >= 0)
            kill(-proxy->pid, SIGCONT);
    }
    return proxy->lent_terminal >= 0;
}

static bool has_ended(struct ssh_proxy *proxy, int timeout_ms) {
    if (!proxy->reaped)
        proxy->reaped = child_process_reap(proxy->pid, timeout_ms, &proxy->wait_status);
    return proxy->reaped;
}

void ssh_proxy_reclaim_terminal(struct ssh_proxy *proxy) {
    if (proxy->lent_terminal < 0)
        return;
    sigset_t background_write, previous;
    sigemptyset(&background_write);
    sigaddset(&background_write, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &background_write, &previous);
    tcsetpgrp(proxy->lent_terminal, getpgrp());
    tcsetattr(proxy->lent_terminal, TCSANOW, &proxy->terminal_settings);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    fd_close(&proxy->lent_terminal);

    if (has_ended(proxy, END_GRACE_MS) && WIFSIGNALED(proxy->wait_status) && WTERMSIG(proxy->wait_status) == SIGINT)
        raise(SIGINT);
}

char *ssh_proxy_describe_end(struct ssh_proxy *proxy) {
    return has_ended(proxy, STATUS_WAIT_MS) ? child_process_describe_end(proxy->wait_status) : NULL;
}

void ssh_proxy_destroy(struct ssh_proxy *proxy) {
    /* A hang-up is how OpenSSH ends its proxies, and some do not end with their input. */
    if (!has_ended(proxy, END_GRACE_MS)) {
        kill(-proxy->pid, SIGHUP);
        child_process_end(proxy->pid, STATUS_WAIT_MS);
    }
    g_free(proxy);
}
