#include "host/replay/budget.h"

#include <glib.h>
#include <string.h>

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

bool replay_budget_is_overdrawn(const struct replay_budget *budget) {
    return replay_budget_is_spent(&(struct replay_budget){.recording_bytes = budget->recording_bytes,
                                                          .memory_bytes = budget->memory_bytes / 3 * 2,
                                                          .steps = budget->steps / 3 * 2});
}

void replay_budget_hold(struct replay_budget *budget, int64_t size_bytes) {
    budget->memory_bytes += (uint64_t)size_bytes;
    budget->lasting_bytes += (uint64_t)size_bytes;
}

void replay_budget_renew(struct replay_budget *budget) {
    budget->memory_bytes = budget->lasting_bytes;
    budget->steps = 0;
}

const char *replay_intern_name(struct profile_builder *builder, const char *name) {
    if (strnlen(name, REPLAY_MAX_NAME_BYTES + 1) <= REPLAY_MAX_NAME_BYTES)
        return profile_builder_intern(builder, name);
    g_autofree char *cut = g_strndup(name, REPLAY_MAX_NAME_BYTES);
    return profile_builder_intern(builder, cut);
}

unsigned replay_hash_number(const void *key) {
    return (unsigned)replay_hash(GPOINTER_TO_UINT(key), 0);
}
