/* OpenSSH's known_hosts files: patterns, hashed names, @revoked and @cert-authority.
 *
 * A host's name is "HOST", or "[HOST]:PORT" away from port 22. A key is its type and its blob in base64. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/error.h"

enum known_key_role {
    KNOWN_KEY_HOST,
    KNOWN_KEY_REVOKED,
    KNOWN_KEY_AUTHORITY
};

struct known_key {
    enum known_key_role role;
    char *type;
    char *base64;
    char *file;
    unsigned line;
};

/* The `struct known_key`s that apply to `name`. As in OpenSSH, unreadable files and bad lines are passed over. */
GPtrArray *known_hosts_find(char *const *files, const char *name);

/* The first of `keys` with this role and, unless `base64` is NULL, this blob. */
const struct known_key *known_hosts_pick(const GPtrArray *keys, enum known_key_role role, const char *base64);

MUST_USE struct error *known_hosts_add(const char *file, const char *name, bool hashed, const char *type,
                                       const char *base64);
