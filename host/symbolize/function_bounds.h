/* Where a function's code starts and ends, and which other stretches of code the compiler made of it. */
#pragma once

#include <glib.h>

#include "host/symbolize/symbolizer.h"

/* All zeroes if unknown. */
struct function_bounds {
    uint64_t start_addr;
    uint64_t end_addr;
    const char *symbol; /* as the file has it; or NULL */
};

struct function_bounds function_bounds_at(struct symbolizer *symbolizer, uint64_t elf_addr);

/* Of every symbol that differs from this one at most in its suffixes, such as .cold. Some may be other functions of the
 * same name. */
GArray *function_bounds_of_relatives(struct symbolizer *symbolizer, const char *symbol);
