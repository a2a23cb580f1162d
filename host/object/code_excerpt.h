/* A small ELF file that holds nothing but some ranges of a module's code, at their own addresses, for a disassembler.
 *
 * One run then decodes any number of ranges without reading a large symbol table. And the disassembler never parses a
 * file that came from a target, nor follows the links in it. */
#pragma once

#include <glib.h>

#include "host/object/object.h"

enum {
    EXCERPT_MAX_RANGES = 60000 /* each is a section */
};

struct code_range {
    uint64_t start_addr;
    uint64_t end_addr;
    bool seems_thumb; /* on 32-bit ARM; it counts only where no symbol says */
};

/* `ranges` holds struct code_range, in order and without overlaps. */
MUST_USE struct error *code_excerpt_write(const struct object *object, const GArray *ranges, int fd);
