/* The keys and certificates to log in with, in OpenSSH's order: certificates, configured keys that ssh-agent holds,
 * its other keys unless IdentitiesOnly is set, then key files. */
#pragma once

#include <libssh/libssh.h>

#include "host/transport/ssh_keyring.h"

struct ssh_identity {
    char *file;          /* the private key, or NULL for a key that only ssh-agent has */
    GBytes *public_key;  /* NULL if it cannot be known without the private key */
    GBytes *certificate; /* offered instead of the public key, or NULL */
    bool in_keyring;
};

/* An array of `struct ssh_identity`. `keyring` may be NULL. */
GPtrArray *ssh_identities_list(const struct ssh_settings *settings, const struct ssh_keyring *keyring);

/* A public key or certificate as libssh wants it, or NULL for a kind that it does not know. */
ssh_key ssh_identities_import(GBytes *blob);
