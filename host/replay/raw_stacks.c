#include "host/replay/raw_stacks.h"

/* What each will take by the time that it is in the profile, roughly. */
enum {
    LOCATION_BYTES = 256,
    STACK_BYTES = 48,
};

/* A candidate is written just past the end of its table, and stays there if it is new. */

static bool location_equals(const void *key, uint32_t row) {
    const struct raw_stacks *raw = key;
    const struct raw_location *a = &raw->locations[row];
    const struct raw_location *b = &raw->locations[raw->location_count];
    return a->offset == b->offset && a->module == b->module && a->jit_scope == b->jit_scope;
}

static bool stack_equals(const void *key, uint32_t row) {
    const struct raw_stacks *raw = key;
    const struct raw_stack *a = &raw->stacks[row];
    const struct raw_stack *b = &raw->stacks[raw->stack_count];
    return a->parent == b->parent && a->location == b->location;
}

static uint64_t hash_location(struct raw_location location) {
    return replay_hash(location.offset, (uint64_t)location.module << 32 | location.jit_scope);
}

void raw_stacks_expect(const struct raw_stacks *raw, struct raw_location location) {
    row_index_prefetch(&raw->location_index, hash_location(location));
}

uint32_t raw_stacks_locate(struct raw_stacks *raw, struct raw_location location) {
    if (raw->location_count == raw->location_capacity)
        raw->locations =
            memory_reserve(raw->locations, &raw->location_capacity, raw->location_count + 1, sizeof location);
    raw->locations[raw->location_count] = location;
    uint32_t row =
        row_index_intern(&raw->location_index, hash_location(location), location_equals, raw, raw->location_count);
    if (row == raw->location_count) {
        raw->location_count++;
        raw->budget->memory_bytes += LOCATION_BYTES;
    }
    return row;
}

static uint32_t intern_stack(struct raw_stacks *raw, struct raw_stack stack) {
    if (raw->stack_count == raw->stack_capacity)
        raw->stacks = memory_reserve(raw->stacks, &raw->stack_capacity, raw->stack_count + 1, sizeof stack);
    raw->stacks[raw->stack_count] = stack;
    uint64_t hash = replay_hash(stack.parent, stack.location);
    uint32_t row = row_index_intern_child(&raw->stack_index, stack.parent, hash, stack_equals, raw, raw->stack_count);
    if (row == raw->stack_count) {
        raw->stack_count++;
        raw->budget->memory_bytes += STACK_BYTES;
    }
    return row;
}

uint32_t raw_stacks_push(struct raw_stacks *raw, uint32_t parent, struct raw_location location) {
    raw->budget->steps++;
    return intern_stack(raw, (struct raw_stack){parent, raw_stacks_locate(raw, location)});
}

uint32_t raw_stacks_cut_root(struct raw_stacks *raw) {
    return intern_stack(raw, (struct raw_stack){PROFILE_NONE, PROFILE_NONE});
}

void raw_stacks_seal(struct raw_stacks *raw) {
    row_index_deinit(&raw->location_index);
    row_index_deinit(&raw->stack_index);
}

void raw_stacks_deinit(struct raw_stacks *raw) {
    raw_stacks_seal(raw);
    free(raw->locations);
    free(raw->stacks);
    *raw = (struct raw_stacks){.budget = raw->budget};
}
