/* A slot of private memory for each thread, found without thread-local storage, which only a C library's loader sets
 * up.
 *
 * A slot passes to another thread when its own has ended, and a forked child has a copy of its parent's. Its parts stay
 * as they were, so that their memory is used again. A part therefore keeps the `serial` that it was set up for, and
 * starts afresh when that differs. */
#pragma once

#include "agent/runtime/attachment.h"

struct runtime_part {
    void *state;
    uint32_t serial;
    void (*on_exit)(struct runtime_part *part); /* or NULL. Not called at the process's end, nor without a C library. */
};

struct runtime_thread {
    uint32_t tid;
    uint32_t pid;
    uint32_t serial;        /* never 0 */
    uint32_t forked_serial; /* in a forked child, the serial that this thread had in the parent; else 0 */
    struct runtime_part parts[SHARED_ROOT_COUNT];
};

struct runtime_thread_key {
    const uint32_t *pid; /* NULL until there is a key. What it points to is 0 after a fork. */
    unsigned key;
};

extern struct runtime_thread_key runtime_thread_key RUNTIME_HIDDEN;
void *libc_getspecific(unsigned key) LIBC_FUNCTION(pthread_getspecific);
struct runtime_thread *runtime_thread_find(void);

/* The calling thread's slot. It attaches if need be. NULL if the program does not run under hostprof, or has more than
 * 16,384 threads at once. */
static inline struct runtime_thread *runtime_thread(void) {
    const uint32_t *pid = __atomic_load_n(&runtime_thread_key.pid, __ATOMIC_ACQUIRE);
    struct runtime_thread *thread = pid ? libc_getspecific(runtime_thread_key.key) : NULL;
    return __builtin_expect(thread && thread->pid == *pid, 1) ? thread : runtime_thread_find();
}
