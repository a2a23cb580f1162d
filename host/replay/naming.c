#include "host/replay/naming.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "host/object/module_cache.h"
#include "host/replay/module_names.h"

/* Real code has two or three frames to an address, and crafted debug info can have hundreds. */
enum {
    BASE_NAMED_STACKS = 1 << 20,
    NAMED_STACKS_PER_STACK = 8,
};

/* A location's run of `struct naming.frames`, innermost first. */
struct frame_span {
    uint32_t first;
    uint32_t count;
};

/* A file's places come in order, so most are in the function of the one before. */
struct last_function {
    uint32_t module_row;
    struct symbol_frame found;
    uint32_t function;
};

struct naming {
    const struct naming_input *input;
    struct profile_builder *builder;
    struct frame_span *spans; /* by location */
    GArray *frames;           /* of the profile's indexes */
    GHashTable *fileless;     /* from the interned name of a module without a file to its row + 1 */
    struct last_function last;
};

/* A function without a name is still told from its neighbours if the tables say where it starts. */
static char *make_stand_in(const char *module_name, uint64_t function_addr) {
    size_t length = strlen(module_name);
    bool has_brackets = length > 1 && module_name[0] == '[' && module_name[length - 1] == ']';
    g_autofree char *bare = has_brackets ? g_strndup(module_name + 1, length - 2) : g_strdup(module_name);
    return function_addr ? g_strdup_printf("[%s+%#" PRIx64 "]", bare, function_addr) : g_strdup_printf("[%s]", bare);
}

static void add_frame(struct naming *naming, uint32_t location, const struct profile_frame *frame) {
    uint32_t row = profile_builder_frame(naming->builder, frame);
    g_array_append_val(naming->frames, row);
    naming->input->function_of_location[location] = frame->function;
}

static bool is_same_function(const struct symbol_frame *a, const struct symbol_frame *b) {
    return a->function == b->function && a->unnamed_addr == b->unnamed_addr && a->declared_file == b->declared_file;
}

static uint32_t intern_function(struct naming *naming, uint32_t module_row, const char *module_name,
                                const struct symbol_frame *found) {
    if (module_row == naming->last.module_row && is_same_function(found, &naming->last.found))
        return naming->last.function;
    g_autofree char *stand_in = found->function ? NULL : make_stand_in(module_name, found->unnamed_addr);
    struct profile_function function = {.name = stand_in ? stand_in : found->function,
                                        .is_named = !stand_in,
                                        .lacks_wait_loop = found->lacks_wait_loop,
                                        .module = module_row,
                                        .declared_file = found->declared_file,
                                        .declared_line = found->declared_line};
    naming->last = (struct last_function){module_row, *found, profile_builder_function(naming->builder, &function)};
    return naming->last.function;
}

static void add_frames(struct naming *naming, uint32_t location, uint32_t module_row, const char *module_name,
                       uint64_t elf_addr, const struct symbol_frame *found, uint32_t count) {
    naming->spans[location] = (struct frame_span){naming->frames->len, count};
    for (uint32_t i = 0; i < count; i++) {
        struct profile_frame frame = {.function = intern_function(naming, module_row, module_name, &found[i]),
                                      .line = found[i].line,
                                      .file = found[i].file,
                                      .elf_addr = elf_addr,
                                      .is_inlined = i + 1 < count};
        add_frame(naming, location, &frame);
    }
}

/* ---- Modules that are files ---- */

static char *join_lines(const GPtrArray *lines) {
    if (!lines->len)
        return NULL;
    GString *text = g_string_new(lines->pdata[0]);
    for (unsigned i = 1; i < lines->len; i++)
        g_string_append_printf(text, "\n%s", (const char *)lines->pdata[i]);
    return g_string_free(text, false);
}

static void add_file(struct naming *naming, const struct module_names *names) {
    const struct module *module = names->module;
    g_autofree char *name = *module->target_path ? g_path_get_basename(module->target_path) : g_strdup("[unknown]");
    name[strnlen(name, NAME_MAX)] = '\0';
    g_autofree char *build_id =
        module->identity.size && !module->identity.is_hash ? identity_to_hex(&module->identity) : NULL;
    g_autofree char *searched = join_lines(module->searched);
    uint32_t row =
        profile_builder_add_module(naming->builder, &(struct profile_module){.name = name,
                                                                             .path = module->target_path,
                                                                             .build_id = build_id,
                                                                             .symbols = names->level,
                                                                             .problem = names->problem,
                                                                             .searched = searched,
                                                                             .identity = module->identity,
                                                                             .host_path = module->host_path});
    const struct symbol_frame *frames = &g_array_index(names->frames, struct symbol_frame, 0);
    for (unsigned i = 0; i < names->places->len; i++) {
        const struct named_place *place = &g_array_index(names->places, struct named_place, i);
        add_frames(naming, place->location, row, name, place->elf_addr, frames, place->frame_count);
        frames += place->frame_count;
    }
}

static void name_files(struct naming *naming) {
    const struct naming_input *input = naming->input;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_set_size(all, (int)modules_count(input->modules));
    for (uint32_t i = 0; i < input->raw->location_count; i++) {
        const struct raw_location *location = &input->raw->locations[i];
        if (location->module < MODULE_FIRST_FILE)
            continue;
        if (!all->pdata[location->module])
            all->pdata[location->module] = module_names_create(modules_open(input->modules, location->module));
        module_names_want(all->pdata[location->module], i, location->offset);
    }
    module_names_look_up(all, input->on_progress, input->context);
    for (unsigned i = 0; i < all->len; i++) {
        if (all->pdata[i])
            add_file(naming, all->pdata[i]);
        module_names_destroy(all->pdata[i]);
    }
}

/* ---- The kernel, JIT code, and addresses outside every mapping ---- */

static const struct profile_module fileless_modules[] = {
    [MODULE_UNKNOWN] = {.name = "[unknown]",
                        .problem = "no known mapping holds these addresses: the process was in the middle of an exec, "
                                   "or the record of the mapping was lost"},
    [MODULE_KERNEL] = {.name = "[kernel]",
                       .is_kernel = true,
                       .problem = "the target's /proc/kallsyms gave no addresses; record as root, or run "
                                  "`sysctl kernel.kptr_restrict=0` there"},
    [MODULE_JIT] = {.name = "[jit]",
                    .problem = "the program wrote no /tmp/perf-PID.map that names its generated code; run Java with "
                               "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or Node with --perf-basic-prof"},
};

static const struct sent_symbol *find_sent(const struct naming *naming, const struct raw_location *location) {
    if (location->module != MODULE_KERNEL && location->module != MODULE_JIT)
        return NULL;
    return sent_symbols_find(naming->input->sent_symbols, location->jit_scope, location->offset);
}

static uint32_t fileless_row(struct naming *naming, uint32_t kind, const char *name, bool has_names) {
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(naming->fileless, name));
    if (row)
        return row - 1;
    struct profile_module module = fileless_modules[kind];
    module.name = module.path = name;
    module.symbols = has_names ? MODULE_FUNCTIONS : MODULE_NO_SYMBOLS;
    if (has_names)
        module.problem = NULL;
    else if (kind != MODULE_UNKNOWN && profile_builder_run(naming->builder)->incomplete)
        module.problem = "the recording ends before any of its names";
    row = profile_builder_add_module(naming->builder, &module);
    g_hash_table_insert(naming->fileless, (void *)name, GUINT_TO_POINTER(row + 1));
    return row;
}

static void name_fileless(struct naming *naming) {
    const struct raw_stacks *raw = naming->input->raw;
    bool has_names[MODULE_FIRST_FILE] = {false};
    for (uint32_t i = 0; i < raw->location_count; i++)
        if (find_sent(naming, &raw->locations[i]))
            has_names[raw->locations[i].module] = true;
    /* From a symbol to its function + 1, so that a long name is read once and not at each of its addresses. */
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < raw->location_count; i++) {
        const struct raw_location *location = &raw->locations[i];
        if (location->module >= MODULE_FIRST_FILE)
            continue;
        const struct sent_symbol *symbol = find_sent(naming, location);
        uint32_t known = symbol ? GPOINTER_TO_UINT(g_hash_table_lookup(functions, symbol)) : 0;
        if (known) {
            naming->spans[i] = (struct frame_span){naming->frames->len, 1};
            add_frame(naming, i, &(struct profile_frame){.function = known - 1, .elf_addr = location->offset});
            continue;
        }
        g_autofree char *loadable = NULL;
        if (symbol && location->module == MODULE_KERNEL && *symbol->kernel_module)
            loadable = g_strdup_printf("[%s]", symbol->kernel_module);
        const char *name =
            profile_builder_intern(naming->builder, loadable ? loadable : fileless_modules[location->module].name);
        uint32_t row = fileless_row(naming, location->module, name, has_names[location->module]);
        add_frames(naming, i, row, name, location->offset,
                   &(struct symbol_frame){.function = symbol ? symbol->name : NULL}, 1);
        g_hash_table_insert(functions, (void *)symbol, GUINT_TO_POINTER(naming->input->function_of_location[i] + 1));
    }
}

static void add_stacks(struct naming *naming) {
    const struct raw_stacks *raw = naming->input->raw;
    g_autofree uint32_t *named = g_new(uint32_t, raw->stack_count);
    uint64_t most_stacks = BASE_NAMED_STACKS + (uint64_t)NAMED_STACKS_PER_STACK * raw->stack_count;
    bool is_cut = false;
    for (uint32_t i = 0; i < raw->stack_count; i++) {
        const struct raw_stack *stack = &raw->stacks[i];
        named[i] = stack->parent == PROFILE_NONE ? PROFILE_NONE : named[stack->parent];
        if (stack->location == PROFILE_NONE) {
            named[i] = profile_builder_stack(naming->builder, PROFILE_NONE, PROFILE_NONE);
            continue;
        }
        struct frame_span span = naming->spans[stack->location];
        if (span.count > 1 && profile_builder_peek(naming->builder)->stacks.count > most_stacks) {
            span = (struct frame_span){span.first + span.count - 1, 1};
            is_cut = true;
        }
        for (uint32_t left = span.count; left > 0; left--)
            named[i] = profile_builder_stack(naming->builder, named[i],
                                             g_array_index(naming->frames, uint32_t, span.first + left - 1));
    }
    profile_builder_map_sample_stacks(naming->builder, named);
    if (is_cut)
        profile_builder_add_notice(
            naming->builder,
            &(struct profile_notice){
                .message = "some stacks lack their inlined frames, since the debug info has far too many"});
}

void naming_apply(const struct naming_input *input, struct profile_builder *builder) {
    g_autofree struct frame_span *spans = g_new0(struct frame_span, input->raw->location_count);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) fileless = g_hash_table_new(NULL, NULL);
    struct naming naming = {input, builder, spans, frames, fileless, {.module_row = PROFILE_NONE}};
    name_files(&naming);
    name_fileless(&naming);
    add_stacks(&naming);
}
