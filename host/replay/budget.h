/* How much a recording may ask of the host.
 *
 * A recording is compressed, so a few bytes can stand for millions of samples or threads. Memory and work are therefore
 * allowed in proportion to its size, some ten times above what real ones need. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/profile/builder.h"

enum {
    REPLAY_MAX_NAME_BYTES = 4096, /* longer ones are cut */
    REPLAY_MAX_NOTICES = 100,     /* later ones are dropped, as are search paths past their limit */
    REPLAY_MAX_SEARCH_PATHS = 256,
    REPLAY_MAX_EVENTS = 256,
    REPLAY_MAX_MODULES = 1 << 18,
};

#define REPLAY_MAX_TIME_NS (INT64_C(1) << 58) /* nine years */

struct replay_budget {
    uint64_t recording_bytes;
    uint64_t memory_bytes; /* an estimate of what is held */
    uint64_t steps;        /* frames walked, and bytes decoded */
};

bool replay_budget_is_spent(const struct replay_budget *budget);

/* Forgets what has been spent, for a replay that has given back a window's memory. */
void replay_budget_renew(struct replay_budget *budget);

/* The profile's copy of a name from the recording, cut to the limit. */
const char *replay_intern_name(struct profile_builder *builder, const char *name);

/* A hash for numbers that a recording chooses, which it cannot make collide. */
uint64_t replay_hash(uint64_t a, uint64_t b);

/* The same for GHashTable, of a number held in a pointer, and of a string. */
unsigned replay_hash_number(const void *key);
unsigned replay_hash_text(const void *key);
