#include "agent/runtime/call_paths.h"

enum {
    FIRST_NODE_CAPACITY = 128,
    /* This share of the shared memory is kept for cut paths, which keep the counts exact. */
    RESERVE_DIVISOR = 4,
};

static struct shared_calls *find_shared_calls(void) {
    uint32_t *root = &runtime_shared->roots[SHARED_ROOT_CALLS];
    uint32_t offset = __atomic_load_n(root, __ATOMIC_ACQUIRE);
    if (!offset) {
        uint32_t created = runtime_allocate(sizeof(struct shared_calls));
        if (__atomic_compare_exchange_n(root, &offset, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            offset = created;
    }
    return offset ? runtime_at(offset) : NULL;
}

void call_paths_count_loss(void) {
    struct shared_calls *calls = find_shared_calls();
    if (calls)
        __atomic_fetch_add(&calls->lost_calls, 1, __ATOMIC_RELAXED);
}

static uint32_t take_offered_chunk(struct shared_calls *calls) {
    uint32_t taken = __atomic_load_n(&calls->taken_count, __ATOMIC_ACQUIRE);
    while (taken != __atomic_load_n(&calls->offered_count, __ATOMIC_ACQUIRE)) {
        uint32_t offset = __atomic_load_n(&calls->offered[taken % CALL_OFFERED_CHUNKS], __ATOMIC_RELAXED);
        if (__atomic_compare_exchange_n(&calls->taken_count, &taken, taken + 1, true, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return offset;
    }
    return 0;
}

/* 0 if there is none. */
static uint32_t take_chunk(bool may_use_reserve) {
    struct shared_calls *calls = find_shared_calls();
    uint32_t offset = calls ? take_offered_chunk(calls) : 0;
    if (offset || !calls)
        return offset;
    uint32_t size_bytes = runtime_shared->size_bytes;
    bool is_low =
        __atomic_load_n(&runtime_shared->used_bytes, __ATOMIC_RELAXED) > size_bytes - size_bytes / RESERVE_DIVISOR;
    return is_low && !may_use_reserve ? 0 : runtime_allocate(sizeof(struct shared_call_chunk));
}

/* ---- The private index ---- */

static size_t index_bytes(uint32_t capacity) {
    return capacity * (sizeof(struct call_node) + sizeof(uint32_t));
}

static void link_node(const struct call_paths *paths, uint32_t index) {
    struct call_node *node = &paths->nodes[index];
    uint32_t *bucket = call_paths_bucket(paths, node->parent, node->function_addr);
    node->next_in_bucket = *bucket;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    *bucket = index;
}

static bool grow_index(struct call_paths *paths) {
    struct call_paths old = *paths;
    struct call_paths grown = old;
    grown.node_capacity = old.node_capacity ? old.node_capacity * 2 : FIRST_NODE_CAPACITY;
    grown.nodes = system_map(-1, index_bytes(grown.node_capacity));
    if (!grown.nodes)
        return false;
    grown.buckets = (uint32_t *)(grown.nodes + grown.node_capacity);
    for (uint32_t i = 1; i < old.node_count; i++) {
        grown.nodes[i] = old.nodes[i];
        link_node(&grown, i);
    }
    paths->nodes = grown.nodes;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    paths->buckets = grown.buckets;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    paths->node_capacity = grown.node_capacity;
    if (old.nodes)
        SYSTEM_CALL(munmap, old.nodes, index_bytes(old.node_capacity));
    return true;
}

static uint32_t add_node(struct call_paths *paths, struct call_node node) {
    uint32_t index = paths->node_count;
    paths->nodes[index] = node;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    paths->node_count++;
    link_node(paths, index);
    return index;
}

bool call_paths_begin(struct call_paths *paths, uint32_t pid, uint32_t tid, uint32_t hook_cost_ps,
                      struct shared_call_chunk *rehearsal) {
    paths->tree = NULL;
    if (!paths->nodes && !grow_index(paths))
        return false;
    for (uint32_t i = 1; i < paths->node_count; i++)
        *call_paths_bucket(paths, paths->nodes[i].parent, paths->nodes[i].function_addr) = CALL_NODE_TOP;
    paths->node_count = 1;

    uint32_t offset = rehearsal ? 0 : take_chunk(true);
    if (!rehearsal && !offset)
        return false;
    paths->last_chunk = rehearsal ? rehearsal : runtime_at(offset);
    paths->room = CALL_CHUNK_PATHS;
    struct shared_call_tree *tree = &paths->last_chunk->tree;
    tree->start_ns = tree->charged_ns = system_now_ns();
    tree->pid = pid;
    tree->tid = tid;
    tree->hook_cost_ps = hook_cost_ps;
    if (offset)
        runtime_publish(&find_shared_calls()->new_trees, offset, &tree->next_new);
    paths->tree = tree;
    return true;
}

/* ---- Adding ---- */

static bool make_room(struct call_paths *paths, bool is_cut) {
    if (paths->tree->path_count >= (is_cut ? CALL_MAX_PATHS : CALL_MAX_WHOLE_PATHS))
        return false;
    if (paths->room)
        return true;
    uint32_t offset = take_chunk(is_cut);
    if (!offset)
        return false;
    paths->last_chunk->next = offset;
    paths->last_chunk = runtime_at(offset);
    paths->room = CALL_CHUNK_PATHS;
    return true;
}

static uint32_t function_node(struct call_paths *paths, uintptr_t function_addr) {
    uint32_t node = call_paths_find(paths, CALL_NODE_ANYWHERE, function_addr);
    return node ? node
                : add_node(paths, (struct call_node){.function_addr = function_addr, .parent = CALL_NODE_ANYWHERE});
}

/* Thumb code has the lowest bit set in its addresses. */
static uint64_t code_addr(uintptr_t function_addr) {
#ifdef __arm__
    if (function_addr != CALL_NO_CALLER_ADDR)
        return function_addr & ~(uintptr_t)1;
#endif
    return function_addr;
}

static uint32_t add_path(struct call_paths *paths, struct call_node node, uint64_t origin) {
    uint64_t now_ns = system_now_ns();
    node.function_node = function_node(paths, node.function_addr);
    node.path = &paths->last_chunk->paths[CALL_CHUNK_PATHS - paths->room];
    node.path->function_addr = code_addr(node.function_addr);
    node.path->origin = origin;
    node.path->created_ns = now_ns;
    node.number = paths->tree->path_count + 1;
    paths->room--;
    __atomic_store_n(&paths->tree->path_count, node.number, __ATOMIC_RELEASE);
    return add_node(paths, node);
}

uint32_t call_paths_add(struct call_paths *paths, uint32_t caller, uintptr_t function_addr) {
    const uint32_t most_new_nodes = 3;
    if (paths->node_count + most_new_nodes > paths->node_capacity && !grow_index(paths))
        return CALL_NODE_TOP;
    const struct call_node *from = &paths->nodes[caller];
    struct call_node node = {.function_addr = function_addr, .parent = caller};
    if (!from->is_cut && from->depth < CALL_MAX_DEPTH && make_room(paths, false)) {
        node.depth = (uint16_t)(from->depth + 1);
        node.is_recursion = from->function_addr == function_addr;
        return add_path(paths, node, from->number);
    }

    uintptr_t caller_addr = caller == CALL_NODE_TOP ? CALL_NO_CALLER_ADDR : from->function_addr;
    node.parent = caller == CALL_NODE_TOP ? function_node(paths, caller_addr) : from->function_node;
    node.is_cut = true;
    uint32_t known = call_paths_find(paths, node.parent, function_addr);
    if (known || !make_room(paths, true))
        return known;
    return add_path(paths, node, CALL_ORIGIN_IS_CUT | code_addr(caller_addr));
}
