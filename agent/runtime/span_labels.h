/* Gives each distinct name, and each distinct label of a span, one place in the shared memory. All of the program's
 * processes share them. The runtime must be attached. */
#pragma once

#include "agent/runtime/attachment.h"
#include "agent/runtime/shared_spans.h"

static inline struct shared_spans *shared_spans(void) {
    return runtime_at(runtime_shared->roots[SHARED_ROOT_SPANS]);
}

/* The name's offset; 0 for none or an empty one; or SPAN_NAME_REFUSED. */
uint32_t span_name_intern(const char *text);

/* The label's index. */
uint32_t span_label_intern(enum shared_span_kind kind, uint32_t domain, uint32_t name);
uint32_t span_label_of_function(uint32_t domain, const void *function, uint32_t pid);

void span_label_count_loss(uint32_t label, uint64_t duration_ns);

static inline uint32_t span_hash(uint32_t hash, uint32_t value) {
    hash = (hash ^ value) * UINT32_C(0x9e3779b1);
    return hash ^ hash >> 15;
}
