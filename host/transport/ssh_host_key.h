/* Decides whether a server is the one that was meant, by OpenSSH's rules and from its files. */
#pragma once

#include <libssh/libssh.h>

#include "host/transport/ssh_settings.h"

/* HostKeyAlgorithms without certificates, which libssh cannot check, and with the types on record for this host
 * first: a server that showed another of its keys would look changed. Free with g_free. */
char *ssh_host_key_algorithms(const struct ssh_settings *settings);

/* May ask on the terminal and add to known_hosts. `*doubtful` is set when a changed key was let through by
 * `StrictHostKeyChecking no`: no password may be sent then. */
MUST_USE struct error *ssh_host_key_verify(ssh_session session, const struct ssh_settings *settings, bool *doubtful);
