#include "host/symbolize/symbolizer.h"

#include "host/symbolize/debug_index.h"
#include "host/symbolize/plt.h"
#include "host/symbolize/wait_loops.h"

struct symbolizer {
    struct object *object;
    bool shows_wait_loops;
    struct code_layout layout;
    struct symbol_table *symbols;
    struct symbol_names *names;
    struct plt *plt;
    struct debug_functions *functions;
    struct debug_index *debug;

    GStringChunk *stub_names;
    GArray *debug_frames;
    GArray *frames;
};

struct symbolizer *symbolizer_create(struct object *object) {
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
    symbolizer->object = object;
    symbolizer->shows_wait_loops = wait_loops_can_be_told(object);
    code_layout_init(&symbolizer->layout, object_elf(object));
    symbolizer->symbols = symbol_table_create(object, &symbolizer->layout);
    symbolizer->names = symbol_names_create(symbolizer->symbols);
    symbolizer->plt = plt_create(object_elf(object));
    symbolizer->functions = debug_functions_create(symbolizer->symbols, symbolizer->names);
    symbolizer->debug = debug_index_create(object, &symbolizer->layout, symbolizer->functions);
    symbolizer->stub_names = g_string_chunk_new(1024);
    symbolizer->debug_frames = g_array_new(FALSE, FALSE, sizeof(struct described_frame));
    symbolizer->frames = g_array_new(FALSE, FALSE, sizeof(struct symbol_frame));
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    g_array_unref(symbolizer->frames);
    g_array_unref(symbolizer->debug_frames);
    g_string_chunk_free(symbolizer->stub_names);
    debug_index_destroy(symbolizer->debug);
    debug_functions_destroy(symbolizer->functions);
    plt_destroy(symbolizer->plt);
    symbol_names_destroy(symbolizer->names);
    symbol_table_destroy(symbolizer->symbols);
    code_layout_clear(&symbolizer->layout);
    g_free(symbolizer);
}

static const char *stub_name(struct symbolizer *symbolizer, uint64_t elf_addr) {
    const struct plt_stub *stub = plt_find(symbolizer->plt, elf_addr);
    if (!stub)
        return NULL;
    const char *symbol = stub->symbol ? stub->symbol : symbol_table_find(symbolizer->symbols, stub->resolver_addr);
    if (!symbol)
        return NULL;
    g_autofree char *name = g_strconcat(symbol_names_show(symbolizer->names, symbol), "@plt", NULL);
    return g_string_chunk_insert_const(symbolizer->stub_names, name);
}

/* The symbol wins over the debug info, which knows a function only by the name that it was defined under. */
static const char *real_function_name(struct symbolizer *symbolizer, uint64_t elf_addr,
                                      const struct debug_function *described) {
    const char *stub = stub_name(symbolizer, elf_addr);
    if (stub)
        return stub;
    const char *symbol = symbol_table_find(symbolizer->symbols, elf_addr);
    const char *defined_name = described ? described->name : NULL;
    if (!symbol)
        return defined_name;
    /* Of functions that were folded into one, the lines are those of the one that the debug info names. */
    if (defined_name && symbol_table_is_ambiguous(symbolizer->symbols, elf_addr))
        return defined_name;
    /* Under LTO, a function's inlined instances may have been named before the unit with its copy was read. */
    if (defined_name && described->is_name_composed && g_str_has_prefix(symbol, "_Z"))
        return defined_name;
    return symbol_names_show(symbolizer->names, symbol);
}

static struct symbol_frame frame_from(const struct described_frame *debug) {
    struct symbol_frame frame = {.file = debug->file, .line = debug->line};
    if (debug->function) {
        frame.function = debug->function->name;
        frame.declared_file = debug->function->declared_file;
        frame.declared_line = debug->function->declared_line;
    }
    return frame;
}

size_t symbolizer_lookup(struct symbolizer *symbolizer, uint64_t elf_addr, const struct symbol_frame **frames) {
    g_array_set_size(symbolizer->debug_frames, 0);
    g_array_set_size(symbolizer->frames, 0);
    debug_index_lookup(symbolizer->debug, elf_addr, symbolizer->debug_frames);
    const struct described_frame *debug = (const struct described_frame *)symbolizer->debug_frames->data;
    for (guint inlined = symbolizer->debug_frames->len - 1; inlined > 0; inlined--, debug++) {
        struct symbol_frame frame = frame_from(debug);
        /* Without its name, which may be in a missing dwz file, an inlined function counts as its caller. */
        if (frame.function)
            g_array_append_val(symbolizer->frames, frame);
    }

    struct symbol_frame real = frame_from(debug);
    real.function = real_function_name(symbolizer, elf_addr, debug->function);
    uint64_t start_addr;
    uint64_t end_addr;
    if (!real.function && code_layout_function(&symbolizer->layout, elf_addr, &start_addr, &end_addr)) {
        real.unnamed_addr = start_addr;
        real.lacks_wait_loop =
            symbolizer->shows_wait_loops && !wait_loops_are_in(object_elf(symbolizer->object), start_addr, end_addr);
    }
    g_array_append_val(symbolizer->frames, real);
    *frames = (const struct symbol_frame *)symbolizer->frames->data;
    return symbolizer->frames->len;
}

const char *symbolizer_name(struct symbolizer *symbolizer, uint64_t elf_addr) {
    return real_function_name(symbolizer, elf_addr, NULL);
}

const struct symbol_table *symbolizer_symbols(const struct symbolizer *symbolizer) {
    return symbolizer->symbols;
}

const struct code_layout *symbolizer_layout(const struct symbolizer *symbolizer) {
    return &symbolizer->layout;
}

void symbolizer_prepare(struct symbolizer *symbolizer, uint64_t elf_addr) {
    debug_index_prepare(symbolizer->debug, elf_addr);
    const char *symbol = symbol_table_find(symbolizer->symbols, elf_addr);
    if (symbol)
        symbol_names_show(symbolizer->names, symbol);
}

enum symbol_level symbolizer_level(const struct symbolizer *symbolizer) {
    return debug_index_is_empty(symbolizer->debug) ? symbol_table_level(symbolizer->symbols) : SYMBOLS_LINES;
}

const char *symbolizer_problem(const struct symbolizer *symbolizer) {
    const char *problem = object_dwarf_problem(symbolizer->object);
    return problem ? problem : debug_index_problem(symbolizer->debug);
}
