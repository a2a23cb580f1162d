/* One thread's tree of call paths: its counts in the shared memory, and a private index to find them by.
 *
 * A signal handler may jump out of any of this, so every step leaves it usable. */
#pragma once

#include "agent/runtime/attachment.h"
#include "agent/runtime/shared_calls.h"

enum {
    CALL_NODE_TOP = 0, /* above the roots; as a result, none */
};

/* The parent of the node that stands for a function wherever it is called. Its children are the calls that it made
 * and that were cut. */
#define CALL_NODE_ANYWHERE UINT32_MAX

struct call_node {
    uintptr_t function_addr;
    struct shared_call_path *path; /* NULL in a function's own node */
    uint32_t parent;
    uint32_t next_in_bucket;
    uint32_t number;        /* of `path` */
    uint32_t function_node; /* in a function's own node: the depth of its outermost call, as last seen */
    uint16_t depth;
    bool is_cut;
    bool is_recursion; /* its function called itself, and comes back to this node if it does so again */
};

/* Zeroed, it has no tree. */
struct call_paths {
    struct shared_call_tree *tree;
    struct shared_call_chunk *last_chunk;
    uint32_t room; /* paths left in that chunk */

    struct call_node *nodes;
    uint32_t *buckets;
    uint32_t node_count;
    uint32_t node_capacity; /* a power of two, and the number of buckets */
};

/* Starts an empty tree, and tells the agent. With `rehearsal`, a zeroed chunk, the tree is there and nobody is told.
 * Returns false if there is no memory. */
bool call_paths_begin(struct call_paths *paths, uint32_t pid, uint32_t tid, uint32_t hook_cost_ps,
                      struct shared_call_chunk *rehearsal);

/* The node for a call from `caller`, which is not yet known under it. CALL_NODE_TOP if there is no room. */
uint32_t call_paths_add(struct call_paths *paths, uint32_t caller, uintptr_t function_addr);

void call_paths_count_loss(void);

static inline uint32_t *call_paths_bucket(const struct call_paths *paths, uint32_t parent, uintptr_t function_addr) {
    uint32_t hash = ((uint32_t)function_addr + parent * UINT32_C(0x7feb352d)) * UINT32_C(0x9e3779b1);
    return &paths->buckets[(hash >> 10) & (paths->node_capacity - 1)];
}

static inline uint32_t call_paths_find(const struct call_paths *paths, uint32_t parent, uintptr_t function_addr) {
    uint32_t node = *call_paths_bucket(paths, parent, function_addr);
    while (node && (paths->nodes[node].function_addr != function_addr || paths->nodes[node].parent != parent))
        node = paths->nodes[node].next_in_bucket;
    return node;
}

/* The same for any call. The nodes may move. */
static inline uint32_t call_paths_step(struct call_paths *paths, uint32_t caller, uintptr_t function_addr) {
    if (paths->nodes[caller].is_recursion && paths->nodes[caller].function_addr == function_addr)
        return caller;
    uint32_t node = call_paths_find(paths, caller, function_addr);
    return __builtin_expect(node != CALL_NODE_TOP, 1) ? node : call_paths_add(paths, caller, function_addr);
}
