/* The keys in the user's ssh-agent, called a keyring here because "agent" means hostprof's own.
 *
 * libssh can only try every key of an ssh-agent in turn, and gives up at the first that it cannot parse. To honour
 * IdentitiesOnly, the configured order and certificates, it is shown one key at a time through a relay. */
#pragma once

#include <libssh/libssh.h>

#include "host/transport/ssh_settings.h"

struct ssh_keyring {
    int socket;
    GPtrArray *keys; /* public blobs, as GBytes */
};

/* NULL if IdentityAgent or SSH_AUTH_SOCK leads to no ssh-agent. */
struct ssh_keyring *ssh_keyring_open(const struct ssh_settings *settings);

void ssh_keyring_destroy(struct ssh_keyring *keyring);
DEFINE_AUTO(ssh_keyring)

/* Offers `offered`, which is `signer` or a certificate for it. Returns one of libssh's SSH_AUTH values. */
int ssh_keyring_log_in(const struct ssh_keyring *keyring, ssh_session session, GBytes *offered, GBytes *signer);
