/* A module's function symbols, sorted by address, with one name chosen among each function's aliases.
 *
 * A symbol covers its own size and no more. One with no size, as assembly often has, covers the gap up to whatever
 * is known to come next. Names are the file's, still mangled, and belong to the object. */
#pragma once

#include "host/symbolize/code_layout.h"
#include "host/symbolize/symbolizer.h"

struct symbol_table;

/* Borrows both. */
struct symbol_table *symbol_table_create(struct object *object, const struct code_layout *layout);
void symbol_table_destroy(struct symbol_table *table);

enum symbol_level symbol_table_level(const struct symbol_table *table);

/* NULL if no symbol covers the address. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t elf_addr);

/* What each symbol covers. The values are for symbol_table_name. */
const struct range_map *symbol_table_ranges(const struct symbol_table *table);
const char *symbol_table_name(const struct symbol_table *table, uint32_t value);

/* Whether the choice among the aliases there was arbitrary, as when identical functions were folded into one. */
bool symbol_table_is_ambiguous(const struct symbol_table *table, uint64_t elf_addr);

/* The chosen name of the function that has this internal alias, such as "free" for "__libc_free"; or NULL. */
const char *symbol_table_public_name(const struct symbol_table *table, const char *alias);

/* The chosen names, in no particular order. The caller owns the array. */
GPtrArray *symbol_table_names(const struct symbol_table *table);
