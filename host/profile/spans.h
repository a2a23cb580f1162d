/* What the program marked through the ITT API or hostprof.h: its tasks and frames, together called spans, and the
 * pauses in the collection.
 *
 * The profile's `spans` are sorted by begin, and the outer one first where two begin together. Its `pauses` are in time
 * order and do not overlap. No sample lies in a pause. */
#pragma once

#include "host/profile/profile.h"

enum span_kind {
    SPAN_NESTED,     /* a task on its thread's stack of tasks */
    SPAN_OVERLAPPED, /* a task with an id, which may cross others and end on another thread */
    SPAN_FRAME,      /* one turn of a domain's main loop; it belongs to the whole process */
};

/* One per kind, domain and name. */
struct profile_span_label {
    const char *name; /* "frame" for a frame */
    const char *domain;
    enum span_kind kind;
    uint64_t lost_count; /* spans that ended while there was no room for them, and are in no table */
    uint64_t lost_ns;    /* their total length */
};

struct profile_span {
    uint64_t begin_ns;
    uint64_t end_ns; /* not before its begin */
    uint32_t label;
    uint32_t thread;    /* that began it */
    uint16_t depth;     /* how many nested tasks were open around a nested task; else 0 */
    bool is_unfinished; /* it never ended, so `end_ns` is the end of its thread or of the run */
};

struct profile_pause {
    uint64_t begin_ns;
    uint64_t end_ns;
    bool is_brief;       /* it ended before the agent saw it, so the counters ran on */
    uint64_t earlier_ns; /* the length of those before it; the builder sets this and the next */
    uint64_t earlier_brief_ns;
};

static inline const struct profile_span_label *span_label(const struct profile *profile,
                                                          const struct profile_span *span) {
    return &profile->span_labels.at[span->label];
}

/* The index of the first pause that ends after `time_ns`, or their count. */
uint32_t first_pause_after(const struct profile *profile, uint64_t time_ns);

bool is_paused_at(const struct profile *profile, uint64_t time_ns);

/* How much of the time between two moments was paused. */
uint64_t paused_ns_between(const struct profile *profile, uint64_t from_ns, uint64_t to_ns);

/* How much of that was in brief pauses. */
uint64_t briefly_paused_ns_between(const struct profile *profile, uint64_t from_ns, uint64_t to_ns);
