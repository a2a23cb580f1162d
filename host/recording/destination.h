/* Where a new recording goes. No earlier one is touched until a run has really begun. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

struct destination {
    const char *path; /* as given to -o, or NULL */
    const char *stem; /* else the recording is STEM.hostprof here, or STEM-2.hostprof and so on if that is taken */
    bool is_private;  /* only its owner may read it */
};

/* Fails early, with no effect, where destination_open is bound to. */
MUST_USE struct error *destination_check(const struct destination *destination);

/* Creates the file; one that -o names and that exists becomes FILE.old. `*path` is g_malloc'ed. */
MUST_USE struct error *destination_open(const struct destination *destination, int *fd, char **path);
