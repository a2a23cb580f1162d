/* A thread's own part of the shared memory: its stack of open tasks, and the chunk that its records go to. */
#pragma once

#include "agent/runtime/span_labels.h"
#include "agent/runtime/thread.h"

struct span_log {
    uint32_t tid;
    uint32_t pid;
    bool is_busy;                     /* against a signal handler that marks tasks too */
    uint32_t stackless_depth;         /* of the tasks that began while there was no stack to be had */
    struct shared_lease *stack_lease; /* NULL if it has none */
    struct shared_lease *chunk_lease;
    struct shared_stack *stack;
    struct shared_chunk *chunk;
};

struct span_log *span_log_start(struct runtime_thread *thread);

/* The calling thread's log, to be given back with span_log_leave. NULL if it has none, or is in use. */
static inline struct span_log *span_log_enter(void) {
    struct runtime_thread *thread = runtime_thread();
    if (!thread)
        return NULL;
    struct runtime_part *part = &thread->parts[SHARED_ROOT_SPANS];
    struct span_log *log = part->serial == thread->serial ? part->state : span_log_start(thread);
    if (!log || log->is_busy)
        return NULL;
    log->is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return log;
}

static inline void span_log_leave(struct span_log *log) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    log->is_busy = false;
}

/* Whether the log now has a stack. */
bool span_log_take_stack(struct span_log *log);

/* Returns false if there is no room. */
bool span_log_add(struct span_log *log, const struct shared_record *record);

/* Adds a span, or counts it as lost, as it does without a `log`. One that lies wholly in a pause is left out. */
void span_log_add_span(struct span_log *log, const struct shared_record *record);
