#include "host/replay/budget.h"

#include <glib.h>
#include <string.h>

#include "host/profile/row_index.h"

enum {
    BASE_MEMORY_BYTES = 256 << 20,
    MEMORY_BYTES_PER_BYTE = 256,
    BASE_STEPS = 50 << 20,
    STEPS_PER_BYTE = 1024,
};

/* With this, no table outgrows its 32-bit indexes. */
#define MAX_MEMORY_BYTES (UINT64_C(32) << 30)

bool replay_budget_is_spent(const struct replay_budget *budget) {
    return budget->memory_bytes > BASE_MEMORY_BYTES + MEMORY_BYTES_PER_BYTE * budget->recording_bytes ||
           budget->memory_bytes > MAX_MEMORY_BYTES ||
           budget->steps > BASE_STEPS + STEPS_PER_BYTE * budget->recording_bytes;
}

void replay_budget_renew(struct replay_budget *budget) {
    /* What outlasts the window is subtracted when it goes. */
    budget->memory_bytes = MIN(budget->memory_bytes, BASE_MEMORY_BYTES);
    budget->steps = 0;
}

const char *replay_intern_name(struct profile_builder *builder, const char *name) {
    if (strnlen(name, REPLAY_MAX_NAME_BYTES + 1) <= REPLAY_MAX_NAME_BYTES)
        return profile_builder_intern(builder, name);
    g_autofree char *cut = g_strndup(name, REPLAY_MAX_NAME_BYTES);
    return profile_builder_intern(builder, cut);
}

/* The secret is where this code was loaded. */
uint64_t replay_hash(uint64_t a, uint64_t b) {
    return row_hash(row_hash((uintptr_t)replay_hash, a), b);
}

unsigned replay_hash_number(const void *key) {
    return (unsigned)replay_hash(GPOINTER_TO_UINT(key), 0);
}

unsigned replay_hash_text(const void *key) {
    uint64_t hash = replay_hash(0, 0);
    for (const unsigned char *next = key; *next; next++)
        hash = row_hash(hash, *next);
    return (unsigned)hash;
}
