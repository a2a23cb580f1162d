/* Looks up the sampled places of the modules that are files, each module on a thread of a pool. */
#pragma once

#include "host/profile/text_pool.h"
#include "host/replay/modules.h"
#include "host/symbolize/symbolizer.h"

struct named_place {
    uint32_t location; /* the caller's index for it */
    uint32_t frame_count;
    uint64_t file_offset;
    uint64_t elf_addr; /* the offset again, if the file is missing */
};

/* The work for one module, and its results. */
struct module_names {
    struct module *module;
    GArray *places; /* of `struct named_place`, which get sorted by offset */

    GArray *frames; /* of `struct symbol_frame`: those of each place in turn, innermost first */
    enum module_symbols level;
    const char *problem; /* or NULL */
    struct text_pool *strings;
};

struct module_names *module_names_create(struct module *module);

/* Accepts NULL. */
void module_names_destroy(struct module_names *names);

void module_names_want(struct module_names *names, uint32_t location, uint64_t file_offset);

/* Does the work of every entry that is not NULL, and closes their modules. Reports progress from 0 to 1, on the
 * calling thread. */
void module_names_look_up(GPtrArray *all, void (*on_progress)(void *context, double fraction), void *context);
