/* A target as the user types it: [USER@]HOST[:PORT], with an IPv6 address bare or in brackets, or an ssh:// URI. */
#pragma once

#include "common/error.h"
#include "common/memory.h"

struct ssh_address {
    char *user; /* NULL if not given */
    char *host;
    char *port; /* in decimal; NULL if not given */
};

/* Refuses names that a shell or `ssh` could read as anything but a name, since both end up in a ProxyCommand. */
MUST_USE struct error *ssh_address_parse(const char *text, struct ssh_address **address);

void ssh_address_destroy(struct ssh_address *address);
DEFINE_AUTO(ssh_address)
