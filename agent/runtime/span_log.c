#include "agent/runtime/span_log.h"

enum {
    CHUNKS_PER_RING = 32, /* of the doorbell */
};

static void raise_to(uint32_t *count, uint32_t least) {
    uint32_t seen = __atomic_load_n(count, __ATOMIC_RELAXED);
    while (seen < least && !__atomic_compare_exchange_n(count, &seen, least, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

/* The lowest that is free, so that a program whose records are read in time touches little memory. */
static struct shared_lease *take_lease(struct shared_lease *leases, uint32_t limit, uint32_t *count, uint32_t tid,
                                       uint32_t size_bytes) {
    for (struct shared_lease *lease = leases; lease < leases + limit; lease++) {
        uint32_t nobody = 0;
        if (__atomic_load_n(&lease->owner, __ATOMIC_RELAXED) ||
            !__atomic_compare_exchange_n(&lease->owner, &nobody, tid, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        raise_to(count, (uint32_t)(lease - leases) + 1);
        if (!lease->offset)
            __atomic_store_n(&lease->offset, runtime_allocate(size_bytes), __ATOMIC_RELEASE);
        if (lease->offset)
            return lease;
        __atomic_store_n(&lease->owner, 0, __ATOMIC_RELEASE);
        break;
    }
    return NULL;
}

bool span_log_take_stack(struct span_log *log) {
    struct shared_spans *spans = shared_spans();
    log->stack_lease = take_lease(spans->stacks, SPAN_MAX_STACKS, &spans->stack_count, log->tid, sizeof *log->stack);
    log->stack = log->stack_lease ? runtime_at(log->stack_lease->offset) : NULL;
    return log->stack != NULL;
}

static void return_chunk(struct span_log *log) {
    if (log->chunk)
        __atomic_store_n(&log->chunk_lease->owner, SPAN_LEASE_RETURNED, __ATOMIC_RELEASE);
    log->chunk = NULL;
}

static bool take_chunk(struct span_log *log) {
    struct shared_spans *spans = shared_spans();
    if (__atomic_load_n(&spans->busy_chunks, __ATOMIC_RELAXED) >= spans->chunk_limit)
        return false;
    log->chunk_lease = take_lease(spans->chunks, spans->chunk_limit, &spans->chunk_count, log->tid, sizeof *log->chunk);
    if (!log->chunk_lease)
        return false;
    log->chunk = runtime_at(log->chunk_lease->offset);
    if (__atomic_add_fetch(&spans->busy_chunks, 1, __ATOMIC_RELAXED) % CHUNKS_PER_RING == 0)
        runtime_ring_doorbell();
    return true;
}

bool span_log_add(struct span_log *log, const struct shared_record *record) {
    if (!log->chunk && !take_chunk(log))
        return false;
    struct shared_chunk *chunk = log->chunk;
    uint32_t count = chunk->count;
    chunk->records[count++] = *record;
    __atomic_store_n(&chunk->count, count, __ATOMIC_RELEASE);
    if (count == SPAN_CHUNK_RECORDS)
        return_chunk(log);
    return true;
}

void span_log_add_span(struct span_log *log, const struct shared_record *record) {
    const struct shared_spans *spans = shared_spans();
    if (__atomic_load_n(&spans->phase, __ATOMIC_ACQUIRE) >= PHASE_PAUSED && record->begin_ns >= spans->paused_since_ns)
        return;
    if (!log || !span_log_add(log, record))
        span_label_count_loss(record->label, record->end_ns > record->begin_ns ? record->end_ns - record->begin_ns : 0);
}

static void end_log(struct runtime_part *part) {
    struct span_log *log = part->state;
    struct shared_stack *stack = log->stack;
    log->is_busy = true;
    if (stack) {
        uint64_t now_ns = system_now_ns();
        for (uint32_t depth = stack->depth < SPAN_MAX_DEPTH ? stack->depth : SPAN_MAX_DEPTH; depth-- > 0;) {
            const struct shared_open_task *task = &stack->tasks[depth];
            stack->depth = depth;
            span_log_add_span(log, &(struct shared_record){task->begin_ns, now_ns, SHARED_RECORD_UNFINISHED,
                                                           task->label, log->tid, depth});
        }
        __atomic_store_n(&log->stack_lease->owner, 0, __ATOMIC_RELEASE);
    }
    return_chunk(log);
}

/* A forked child leaves its parent's stack and chunk alone, and so starts with no task open. */
struct span_log *span_log_start(struct runtime_thread *thread) {
    struct runtime_part *part = &thread->parts[SHARED_ROOT_SPANS];
    if (!part->state)
        part->state = system_map(-1, sizeof(struct span_log));
    if (!part->state)
        return NULL;
    *(struct span_log *)part->state = (struct span_log){.tid = thread->tid, .pid = thread->pid};
    part->on_exit = end_log;
    part->serial = thread->serial;
    return part->state;
}
