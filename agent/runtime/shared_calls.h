/* The call paths in the shared memory, as the hooks write them and the agent reads them.
 *
 * A tree belongs to one thread, which only ever appends paths to it and raises their counts. It is a list of chunks.
 * When the thread has ended, the agent offers those for use again. Every field has the same place whatever the size of
 * a word. */
#pragma once

#include <stdint.h>

enum {
    CALL_CHUNK_PATHS = 41, /* which makes a chunk 2 KB */
    CALL_OFFERED_CHUNKS = 8192,

    /* Of one tree. Past the first two, calls are cut: counted by caller and callee alone. */
    CALL_MAX_DEPTH = 1000,
    CALL_MAX_WHOLE_PATHS = 1 << 18,
    CALL_MAX_PATHS = CALL_MAX_WHOLE_PATHS + (1 << 18),

    CALL_NO_CALLER_ADDR = 1,
};

/* As in proto/calls.proto. Paths are numbered from 1. */
struct shared_call_path {
    uint64_t calls;
    uint64_t self_ns;
    uint64_t cut_ns;
    uint64_t function_addr;
    uint64_t origin;     /* its parent's number or 0; with CALL_ORIGIN_IS_CUT, its caller's address */
    uint64_t created_ns; /* which tells what was mapped at its address */
};

#define CALL_ORIGIN_IS_CUT (UINT64_C(1) << 63)

struct shared_call_tree {
    uint64_t start_ns;
    uint64_t charged_ns; /* the time from then on belongs to the current path, and is not yet in it */
    uint32_t current;    /* a path's number, or 0 outside all instrumented functions */
    uint32_t above_cut;  /* while the current path is cut, the innermost that is not; else 0 */
    uint32_t path_count;
    uint32_t pid;
    uint32_t tid;
    uint32_t hook_cost_ps;
    uint32_t is_finished; /* its thread has gone on to another tree */
    uint32_t next_new;
};

struct shared_call_chunk {
    struct shared_call_tree tree; /* in a tree's first chunk */
    uint32_t next;
    uint32_t unused;
    struct shared_call_path paths[CALL_CHUNK_PATHS];
};

/* At SHARED_ROOT_CALLS. */
struct shared_calls {
    uint32_t new_trees;  /* the head of a list of first chunks, which the agent takes whole */
    uint32_t lost_calls; /* since the agent last took this */

    /* A ring of zeroed chunks. Both counts only grow. */
    uint32_t offered_count;
    uint32_t taken_count;
    uint32_t offered[CALL_OFFERED_CHUNKS];
};
