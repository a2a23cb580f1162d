/* Maps address ranges to numbers: filled once, finished, then searched.
 *
 * Where ranges overlap, the one that starts later wins, and of two that start together, the one added later. So a
 * nested range, added after its parent, hides just its own part of it. A map of all zeros is empty. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct mapped_range {
    uint64_t start_addr;
    uint64_t end_addr;
    uint32_t value;
};

struct range_map {
    GArray *ranges;
};

/* Ignores an empty range. */
void range_map_add(struct range_map *map, uint64_t start_addr, uint64_t end_addr, uint32_t value);
void range_map_finish(struct range_map *map);
void range_map_clear(struct range_map *map);

/* The visible piece that holds the address, or NULL. */
const struct mapped_range *range_map_find(const struct range_map *map, uint64_t addr);
