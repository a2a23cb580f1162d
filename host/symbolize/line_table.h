/* One unit's source files and lines, from .debug_line of DWARF 2 to 5.
 *
 * libdw's reader sorts the rows of discarded functions, which the linker leaves at address 0, in among the real ones.
 * It also takes several times the memory, and decodes every row even to name a file. */
#pragma once

#include <elfutils/libdw.h>

#include "host/symbolize/code_layout.h"

struct line_table;

/* Reads the header. A unit without a readable table gets an empty one. Paths are kept in `strings`. */
struct line_table *line_table_create(Dwarf_Die *unit_root, GStringChunk *strings);
void line_table_destroy(struct line_table *table);

/* A path without "." and "..", and absolute unless the build made it otherwise; NULL if there is no such file. */
const char *line_table_file(struct line_table *table, uint64_t file_number);

/* Decodes the rows on the first call. Leaves the results alone if no row covers the address. */
void line_table_find(struct line_table *table, const struct code_layout *layout, uint64_t elf_addr, const char **file,
                     uint32_t *line);
