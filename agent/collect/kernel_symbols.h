/* Names for the kernel addresses that samples hold.
 *
 * /proc/kallsyms has megabytes and takes a slow board seconds to print, so it is never kept. A pass streams it past
 * the addresses seen since the last pass, and can be spread over many calls. */
#pragma once

#include "agent/collect/batch.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_create(const char *root, struct batch *batch);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

void kernel_symbols_note(struct kernel_symbols *symbols, const struct call_chain *chain);

/* Begins a pass, unless one is under way or no address waits for one. */
void kernel_symbols_begin_pass(struct kernel_symbols *symbols);

/* Reads up to `line_count` lines for the pass under way, if any. At its end, adds the symbols to the batch. */
void kernel_symbols_continue_pass(struct kernel_symbols *symbols, size_t line_count);

/* Names every address noted so far. */
void kernel_symbols_finish(struct kernel_symbols *symbols);
