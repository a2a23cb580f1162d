#include "host/unwind/startup.h"

#include <gelf.h>
#include <glib.h>

enum {
    MAX_FUNCTIONS = 32,
};

struct startup_function {
    uint64_t elf_addr;
    uint64_t size_bytes;
    enum startup_role role;
};

struct startup_functions {
    struct startup_function at[MAX_FUNCTIONS];
    unsigned count;
};

/* Only names that are reserved to the implementation: a program may well have its own start_thread or clone. */
static enum startup_role role_of_name(const char *name, bool in_libc) {
    static const char *const entries[] = {"_start", "__clone", "__clone3", NULL};
    static const char *const runtime[] = {"__libc_start_main", "__libc_start_call_main", "_start_c", NULL};
    static const char *const libc_runtime[] = {"start_thread", "libc_start_main_stage2", NULL};
    if (name[0] == '_' && g_strv_contains(entries, name))
        return STARTUP_ENTRY;
    if (name[0] == '_' ? g_strv_contains(runtime, name) : in_libc && g_strv_contains(libc_runtime, name))
        return STARTUP_RUNTIME;
    return g_str_equal(name, "main") ? STARTUP_MAIN : STARTUP_NONE;
}

static void scan_table(struct startup_functions *functions, Elf *elf, Elf_Scn *table, size_t names,
                       uint64_t addr_mask) {
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    bool in_libc = false;
    for (int pass = 0; pass < 1 + in_libc; pass++) {
        for (int i = 0; data && functions->count < MAX_FUNCTIONS && gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !symbol.st_size)
                continue;
            const char *name = elf_strptr(elf, names, symbol.st_name);
            enum startup_role role = name ? role_of_name(name, pass) : STARTUP_NONE;
            if (role == STARTUP_NONE || (pass && role_of_name(name, false) != STARTUP_NONE))
                continue;
            functions->at[functions->count++] =
                (struct startup_function){symbol.st_value & addr_mask, symbol.st_size, role};
            in_libc |= g_str_equal(name, "__clone");
        }
    }
}

static void scan_file(struct startup_functions *functions, Elf *elf, uint64_t addr_mask) {
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            scan_table(functions, elf, section, header.sh_link, addr_mask);
    }
}

struct startup_functions *startup_functions_find(const struct object *object) {
    struct startup_functions *functions = g_new0(struct startup_functions, 1);
    uint64_t addr_mask = object_machine(object) == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
    scan_file(functions, object_elf(object), addr_mask);
    if (object_debug_elf(object) != object_elf(object))
        scan_file(functions, object_debug_elf(object), addr_mask);
    return functions;
}

void startup_functions_destroy(struct startup_functions *functions) {
    g_free(functions);
}

enum startup_role startup_functions_role(const struct startup_functions *functions, uint64_t elf_addr) {
    for (unsigned i = 0; i < functions->count; i++)
        if (elf_addr - functions->at[i].elf_addr < functions->at[i].size_bytes)
            return functions->at[i].role;
    return STARTUP_NONE;
}
