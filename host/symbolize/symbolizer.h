/* Names for one module's addresses: functions, inlined frames and lines.
 *
 * Indexes are built once, and debug info is read only for the units that are asked about. Strings belong to the
 * symbolizer, and equal names need not be the same pointer. Symbolizers of different objects may run in parallel. */
#pragma once

#include <stddef.h>

#include "host/object/object.h"

struct symbol_frame {
    const char *function; /* demangled, without suffixes such as .cold; NULL if nothing names the address */
    const char *file;     /* where execution is within this function; NULL if unknown */
    uint32_t line;
    const char *declared_file; /* where the function itself is, which tells two static ones apart; NULL if unknown */
    uint32_t declared_line;
    uint64_t unnamed_addr; /* if `function` is NULL, where the unwind tables say that it starts; else 0 */
    bool lacks_wait_loop;  /* it is nameless code of an OpenMP runtime, and its instructions show that */
};

enum symbol_level {
    SYMBOLS_NONE,
    SYMBOLS_EXPORTED, /* the dynamic symbol table alone */
    SYMBOLS_FUNCTIONS,
    SYMBOLS_LINES, /* and inlined frames */
};

struct symbolizer;

/* Borrows `object`. Cannot fail: a module with nothing readable gives frames without names. */
struct symbolizer *symbolizer_create(struct object *object);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_AUTO(symbolizer)

/* Returns how many frames are at `elf_addr`, at least one: the innermost inlined function first, the real function
 * last. The array lasts until the next call. For a return address, the caller subtracts 1 first. */
size_t symbolizer_lookup(struct symbolizer *symbolizer, uint64_t elf_addr, const struct symbol_frame **frames);

/* Does the slow part of a lookup ahead of time. No later result depends on which addresses were prepared. */
void symbolizer_prepare(struct symbolizer *symbolizer, uint64_t elf_addr);

/* The function at an address by the symbols alone, which reads no debug info; or NULL. */
const char *symbolizer_name(struct symbolizer *symbolizer, uint64_t elf_addr);

const struct symbol_table *symbolizer_symbols(const struct symbolizer *symbolizer);
const struct code_layout *symbolizer_layout(const struct symbolizer *symbolizer);

enum symbol_level symbolizer_level(const struct symbolizer *symbolizer);

/* Why debug info that exists could not be used, with the remedy; else NULL. Ask after the lookups. */
const char *symbolizer_problem(const struct symbolizer *symbolizer);
