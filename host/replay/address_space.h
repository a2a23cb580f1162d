/* The executable mappings of a process.
 *
 * Spaces share what they have in common, so a fork costs nothing and a new mapping costs the logarithm of their number,
 * however many there are and in whatever order they come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/replay/budget.h"

struct mapping {
    uint64_t runtime_addr;
    uint64_t end_addr; /* above `runtime_addr` */
    uint64_t file_offset;
    uint32_t module;
};

/* With a NULL root, it is empty. */
struct address_space {
    struct mapping_node *root;
    struct replay_budget *budget;
};

void address_space_clear(struct address_space *space);

/* The two then change independently. */
struct address_space address_space_fork(const struct address_space *parent);

/* Returns whether the mapping replaced any part of another. */
bool address_space_map(struct address_space *space, const struct mapping *mapping);

/* NULL if there is none. The result lasts until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr);

/* The same for the nearest mapping that starts at or below the address. */
const struct mapping *address_space_find_below(const struct address_space *space, uint64_t runtime_addr);
