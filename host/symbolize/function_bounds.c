#include "host/symbolize/function_bounds.h"

#include <string.h>

#include "host/symbolize/symbol_table.h"

enum {
    MAX_STUB_BYTES = 32
};

/* A PLT stub has no symbol, and shares its entry in the unwind tables with all the others. */
static struct function_bounds stub_bounds(struct symbolizer *symbolizer, uint64_t elf_addr, const char *name) {
    struct function_bounds bounds = {elf_addr, elf_addr + 1, NULL};
    while (elf_addr - bounds.start_addr < MAX_STUB_BYTES && symbolizer_name(symbolizer, bounds.start_addr - 1) == name)
        bounds.start_addr--;
    while (bounds.end_addr - elf_addr < MAX_STUB_BYTES && symbolizer_name(symbolizer, bounds.end_addr) == name)
        bounds.end_addr++;
    return bounds;
}

struct function_bounds function_bounds_at(struct symbolizer *symbolizer, uint64_t elf_addr) {
    const struct symbol_table *symbols = symbolizer_symbols(symbolizer);
    const char *name = symbolizer_name(symbolizer, elf_addr);
    if (name && g_str_has_suffix(name, "@plt"))
        return stub_bounds(symbolizer, elf_addr, name);
    const struct mapped_range *range = range_map_find(symbol_table_ranges(symbols), elf_addr);
    if (range)
        return (struct function_bounds){range->start_addr, range->end_addr, symbol_table_find(symbols, elf_addr)};
    struct function_bounds bounds = {0};
    bool is_described =
        code_layout_function(symbolizer_layout(symbolizer), elf_addr, &bounds.start_addr, &bounds.end_addr);
    return is_described ? bounds : (struct function_bounds){0};
}

GArray *function_bounds_of_relatives(struct symbolizer *symbolizer, const char *symbol) {
    const struct symbol_table *symbols = symbolizer_symbols(symbolizer);
    const GArray *ranges = symbol_table_ranges(symbols)->ranges;
    GArray *relatives = g_array_new(FALSE, FALSE, sizeof(struct function_bounds));
    size_t length = strcspn(symbol, ".@");
    for (unsigned i = 0; ranges && i < ranges->len; i++) {
        const struct mapped_range *range = &g_array_index(ranges, struct mapped_range, i);
        const char *name = symbol_table_name(symbols, range->value);
        if (strncmp(name, symbol, length) == 0 && strchr(".@", name[length]))
            g_array_append_vals(relatives, &(struct function_bounds){range->start_addr, range->end_addr, name}, 1);
    }
    return relatives;
}
