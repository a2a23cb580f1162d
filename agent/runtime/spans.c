#include "agent/runtime/spans.h"

#include "agent/runtime/span_log.h"

enum {
    KEY_FREE,
    KEY_CHANGING,
    CROSSING_WINDOW = 32, /* how far from its hash's place an entry can be */
};

static uint64_t resolve(uint64_t time_ns) {
    return time_ns == SPAN_NOW ? system_now_ns() : time_ns;
}

/* Its length will never be known. */
static void lose_from_start(uint32_t label) {
    if (__atomic_load_n(&shared_spans()->phase, __ATOMIC_RELAXED) < PHASE_PAUSED)
        span_label_count_loss(label, 0);
}

/* ---- Nested tasks ---- */

void span_begin_task(uint32_t label, uint32_t domain, uint64_t time_ns) {
    struct span_log *log = span_log_enter();
    if (!log) {
        lose_from_start(label);
        return;
    }
    if (log->stack || (!log->stackless_depth && span_log_take_stack(log))) {
        uint32_t depth = log->stack->depth;
        if (depth < SPAN_MAX_DEPTH)
            log->stack->tasks[depth] = (struct shared_open_task){resolve(time_ns), label, domain};
        else
            lose_from_start(label);
        __atomic_store_n(&log->stack->depth, depth + 1, __ATOMIC_RELEASE);
    } else {
        log->stackless_depth++;
        lose_from_start(label);
    }
    span_log_leave(log);
}

/* Two libraries need not nest their domains' tasks in each other's, so the one that ends may not be the innermost. */
static void pop_task(struct span_log *log, uint32_t domain, uint64_t time_ns) {
    struct shared_stack *stack = log->stack;
    uint32_t depth = stack->depth;
    if (depth > SPAN_MAX_DEPTH) {
        stack->depth--;
        return;
    }
    uint32_t level = depth;
    while (level && domain != SPAN_ANY_DOMAIN && stack->tasks[level - 1].domain != domain)
        level--;
    if (!level)
        return;
    const struct shared_open_task *task = &stack->tasks[level - 1];
    const struct shared_record record = {task->begin_ns, time_ns, SHARED_RECORD_SPAN, task->label, log->tid, level - 1};
    for (; level < depth; level++)
        stack->tasks[level - 1] = stack->tasks[level];
    stack->depth = depth - 1;
    span_log_add_span(log, &record);
}

void span_end_task(uint32_t domain, uint64_t time_ns) {
    time_ns = resolve(time_ns);
    struct span_log *log = span_log_enter();
    if (!log)
        return;
    if (log->stack)
        pop_task(log, domain, time_ns);
    else if (log->stackless_depth)
        log->stackless_depth--;
    span_log_leave(log);
}

/* ---- Overlapped tasks and frames ---- */

/* The offset of a name is even enough to leave room for the kind. */
static uint32_t scope_of(const struct span_identity *identity) {
    return identity->domain + 2 * identity->kind;
}

static uint32_t key_of(const struct span_identity *identity, uint32_t pid) {
    uint32_t hash = span_hash(pid, scope_of(identity));
    for (size_t i = 0; i < 3; i++)
        hash = span_hash(span_hash(hash, (uint32_t)identity->id[i]), (uint32_t)(identity->id[i] >> 32));
    return hash | UINT32_C(1) << 31;
}

static struct shared_crossing *entry_at(uint32_t key, uint32_t step) {
    return &shared_spans()->crossing[(key + step) % SPAN_MAX_CROSSING];
}

static bool lock_entry(struct shared_crossing *entry, uint32_t key) {
    return __atomic_load_n(&entry->key, __ATOMIC_RELAXED) == key &&
           __atomic_compare_exchange_n(&entry->key, &key, KEY_CHANGING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static struct shared_crossing *find_entry(const struct span_identity *identity, uint32_t pid, uint32_t key) {
    for (uint32_t step = 0; step < CROSSING_WINDOW; step++) {
        struct shared_crossing *entry = entry_at(key, step);
        if (__atomic_load_n(&entry->key, __ATOMIC_ACQUIRE) == key && entry->pid == pid &&
            entry->scope == scope_of(identity) && entry->id[0] == identity->id[0] && entry->id[1] == identity->id[1] &&
            entry->id[2] == identity->id[2])
            return entry;
    }
    return NULL;
}

void span_begin_crossing(const struct span_identity *identity, uint32_t label, uint64_t time_ns) {
    const struct runtime_thread *thread = runtime_thread();
    uint32_t key = thread ? key_of(identity, thread->pid) : 0;
    /* The ITT API ignores the begin of a frame that is open already. */
    if (thread && identity->kind == SHARED_SPAN_FRAME && find_entry(identity, thread->pid, key))
        return;
    if (!__atomic_load_n(&shared_spans()->has_crossing, __ATOMIC_RELAXED))
        __atomic_store_n(&shared_spans()->has_crossing, 1, __ATOMIC_RELAXED);
    for (uint32_t step = 0; thread && step < CROSSING_WINDOW; step++) {
        struct shared_crossing *entry = entry_at(key, step);
        if (!lock_entry(entry, KEY_FREE))
            continue;
        entry->pid = thread->pid;
        entry->scope = scope_of(identity);
        entry->tid = thread->tid;
        entry->label = label;
        for (size_t i = 0; i < 3; i++)
            entry->id[i] = identity->id[i];
        entry->begin_ns = resolve(time_ns);
        __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
        return;
    }
    lose_from_start(label);
}

static void add_span(const struct shared_record *record) {
    struct span_log *log = span_log_enter();
    span_log_add_span(log, record);
    if (log)
        span_log_leave(log);
}

void span_end_crossing(const struct span_identity *identity, uint64_t time_ns) {
    time_ns = resolve(time_ns);
    const struct runtime_thread *thread = runtime_thread();
    if (!thread)
        return;
    uint32_t key = key_of(identity, thread->pid);
    for (struct shared_crossing *entry; (entry = find_entry(identity, thread->pid, key));) {
        if (!lock_entry(entry, key))
            continue;
        const struct shared_record record = {entry->begin_ns, time_ns, SHARED_RECORD_SPAN, entry->label, entry->tid, 0};
        __atomic_store_n(&entry->key, KEY_FREE, __ATOMIC_RELEASE);
        add_span(&record);
        return;
    }
}

void span_submit(uint32_t label, uint64_t begin_ns, uint64_t end_ns) {
    const struct runtime_thread *thread = runtime_thread();
    add_span(
        &(struct shared_record){begin_ns, resolve(end_ns), SHARED_RECORD_SPAN, label, thread ? thread->tid : 0, 0});
}

/* ---- Threads ---- */

static void describe_thread(enum shared_record_kind kind, uint32_t name) {
    struct span_log *log = span_log_enter();
    if (!log)
        return;
    uint64_t now_ns = system_now_ns();
    span_log_add(log, &(struct shared_record){now_ns, now_ns, kind, name, log->tid, 0});
    span_log_leave(log);
}

void span_name_thread(const char *name) {
    describe_thread(SHARED_RECORD_TITLE, span_name_intern(name));
}

void span_ignore_thread(void) {
    describe_thread(SHARED_RECORD_IGNORE, 0);
}
