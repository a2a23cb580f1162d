/* The child process behind ProxyJump or ProxyCommand. Its stderr is the user's.
 *
 * It has a process group of its own, so that Ctrl-C does not cut the link. If it stops for want of the terminal, as
 * when a jump host asks for a password, it is lent the terminal until the connection is up. */
#pragma once

#include "host/transport/ssh_settings.h"

struct ssh_proxy;

/* The proxy's command line, or NULL in `*argv` if the settings have none. Free with g_strfreev. */
MUST_USE struct error *ssh_proxy_command(const struct ssh_settings *settings, char ***argv);

/* `*fd` is a socket to the proxy's stdin and stdout, which the caller closes. */
MUST_USE struct error *ssh_proxy_start(char *const *argv, struct ssh_proxy **proxy, int *fd);

/* Call often while connecting. Returns whether the proxy has the terminal, and so may be waiting for the user. */
bool ssh_proxy_attend(struct ssh_proxy *proxy);

/* Call when connecting has succeeded or failed. A Ctrl-C that ended the proxy meanwhile is raised in this process. */
void ssh_proxy_reclaim_terminal(struct ssh_proxy *proxy);

/* Such as "exited with status 255", or NULL if it runs on. Free with g_free. */
char *ssh_proxy_describe_end(struct ssh_proxy *proxy);

/* Ends and reaps it. */
void ssh_proxy_destroy(struct ssh_proxy *proxy);
