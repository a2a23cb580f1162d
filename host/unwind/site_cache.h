/* A map from the places in a module to what is known of them, which is asked once for every frame of every walk.
 *
 * A key and its value share a cache line. GHashTable keeps hashes, keys and values in three arrays. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct site_facts;

struct site_slot {
    uint64_t file_offset;
    const struct site_facts *facts; /* NULL in a free slot */
};

/* All zeroes is an empty cache. */
struct site_cache {
    struct site_slot *slots;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
};

void site_cache_deinit(struct site_cache *cache);

/* Where the facts for the offset are kept. If that holds NULL, the caller fills it before it asks again. */
const struct site_facts **site_cache_slot(struct site_cache *cache, uint64_t file_offset);
