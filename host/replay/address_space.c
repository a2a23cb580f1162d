/* A treap ordered by address, with counted references. A node is copied before it is changed, unless only one
 * reference leads to it. Functions that take a tree take over the caller's reference. */
#include "host/replay/address_space.h"

#include <glib.h>

struct mapping_node {
    struct mapping mapping;
    struct mapping_node *below, *above;
    uint32_t priority;
    uint32_t references;
};

static struct mapping_node *share(struct mapping_node *node) {
    if (node)
        node->references++;
    return node;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is logarithmic
static void release(struct address_space *space, struct mapping_node *node) {
    if (!node || --node->references > 0)
        return;
    release(space, node->below);
    release(space, node->above);
    replay_budget_hold(space->budget, -(int64_t)sizeof *node);
    g_free(node);
}

static struct mapping_node *node_new(struct address_space *space, const struct mapping *mapping) {
    struct mapping_node *node = g_new(struct mapping_node, 1);
    *node = (struct mapping_node){
        .mapping = *mapping, .priority = (uint32_t)replay_hash(mapping->runtime_addr, 0), .references = 1};
    replay_budget_hold(space->budget, sizeof *node);
    return node;
}

static struct mapping_node *make_private(struct address_space *space, struct mapping_node *node) {
    if (node->references == 1)
        return node;
    node->references--;
    struct mapping_node *copy = node_new(space, &node->mapping);
    copy->below = share(node->below);
    copy->above = share(node->above);
    return copy;
}

/* Into the mappings that start below the address, and the rest. */
static void split(struct address_space *space, struct mapping_node *tree, uint64_t runtime_addr,
                  struct mapping_node **low, struct mapping_node **high) {
    while (tree) {
        tree = make_private(space, tree);
        if (tree->mapping.runtime_addr < runtime_addr) {
            *low = tree;
            low = &tree->above;
            tree = tree->above;
        } else {
            *high = tree;
            high = &tree->below;
            tree = tree->below;
        }
    }
    *low = *high = NULL;
}

static struct mapping_node *merge(struct address_space *space, struct mapping_node *low, struct mapping_node *high) {
    struct mapping_node *root = NULL;
    struct mapping_node **link = &root;
    while (low && high) {
        if (low->priority > high->priority) {
            *link = make_private(space, low);
            link = &(*link)->above;
            low = *link;
        } else {
            *link = make_private(space, high);
            link = &(*link)->below;
            high = *link;
        }
    }
    *link = low ? low : high;
    return root;
}

void address_space_clear(struct address_space *space) {
    release(space, STEAL(space->root));
}

struct address_space address_space_fork(const struct address_space *parent) {
    return (struct address_space){share(parent->root), parent->budget};
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr) {
    const struct mapping_node *node = space->root;
    while (node && (runtime_addr < node->mapping.runtime_addr || runtime_addr >= node->mapping.end_addr))
        node = runtime_addr < node->mapping.runtime_addr ? node->below : node->above;
    return node ? &node->mapping : NULL;
}

const struct mapping *address_space_find_below(const struct address_space *space, uint64_t runtime_addr) {
    const struct mapping *found = NULL;
    for (const struct mapping_node *node = space->root; node;) {
        bool is_below = node->mapping.runtime_addr <= runtime_addr;
        found = is_below ? &node->mapping : found;
        node = is_below ? node->above : node->below;
    }
    return found;
}

/* An empty mapping if nothing lies across the address. */
static struct mapping find_straddling(const struct address_space *space, uint64_t runtime_addr) {
    const struct mapping *found = address_space_find(space, runtime_addr);
    return found && found->runtime_addr < runtime_addr ? *found : (struct mapping){0};
}

bool address_space_map(struct address_space *space, const struct mapping *mapping) {
    struct mapping head = find_straddling(space, mapping->runtime_addr);
    struct mapping tail = find_straddling(space, mapping->end_addr);
    struct mapping_node *low = NULL;
    struct mapping_node *covered = NULL;
    struct mapping_node *high = NULL;
    split(space, space->root, head.end_addr ? head.runtime_addr : mapping->runtime_addr, &low, &high);
    split(space, high, mapping->end_addr, &covered, &high);
    bool replaced = covered != NULL;
    release(space, covered);
    if (head.end_addr) {
        head.end_addr = mapping->runtime_addr;
        low = merge(space, low, node_new(space, &head));
    }
    if (tail.end_addr) {
        tail.file_offset += mapping->end_addr - tail.runtime_addr;
        tail.runtime_addr = mapping->end_addr;
        high = merge(space, node_new(space, &tail), high);
    }
    space->root = merge(space, merge(space, low, node_new(space, mapping)), high);
    return replaced;
}
