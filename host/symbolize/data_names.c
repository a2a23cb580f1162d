#include "host/symbolize/data_names.h"

#include "host/object/elf_file.h"
#include "host/symbolize/demangle.h"
#include "host/symbolize/range_map.h"

struct data_names {
    Elf *elf;
    Elf_Data *entries;
    size_t strings_section;
    struct range_map by_addr;
};

struct data_names *data_names_create(struct object *object) {
    struct data_names *names = g_new0(struct data_names, 1);
    GElf_Shdr header = {0};
    Elf_Scn *section = elf_section_of_type(names->elf = object_debug_elf(object), SHT_SYMTAB, &header);
    if (!section)
        section = elf_section_of_type(names->elf = object_elf(object), SHT_DYNSYM, &header);
    names->entries = elf_getdata(section, NULL);
    names->strings_section = header.sh_link;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(names->entries, i, &entry); i++)
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_shndx != SHN_UNDEF)
            range_map_add(&names->by_addr, entry.st_value, entry.st_value + entry.st_size, i);
    range_map_finish(&names->by_addr);
    return names;
}

void data_names_destroy(struct data_names *names) {
    range_map_clear(&names->by_addr);
    g_free(names);
}

char *data_names_find(const struct data_names *names, uint64_t elf_addr, uint64_t *start_addr) {
    const struct mapped_range *range = range_map_find(&names->by_addr, elf_addr);
    GElf_Sym entry;
    if (!range || !gelf_getsym(names->entries, (int)range->value, &entry))
        return NULL;
    const char *symbol = elf_strptr(names->elf, names->strings_section, entry.st_name);
    if (!symbol)
        return NULL;
    *start_addr = entry.st_value;
    g_autofree char *plain = symbol_without_suffixes(symbol);
    char *demangled = demangle(plain, false);
    return demangled ? demangled : STEAL(plain);
}

uint64_t data_names_size_bytes(const struct data_names *names, uint64_t elf_addr) {
    const struct mapped_range *range = range_map_find(&names->by_addr, elf_addr);
    GElf_Sym entry;
    return range && gelf_getsym(names->entries, (int)range->value, &entry) ? entry.st_size : 0;
}

bool data_names_locate(struct object *object, uint64_t code_file_offset, uint64_t distance_bytes, uint64_t *elf_addr) {
    bool has_code = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object_elf(object), i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        /* A mapping starts on a page, where lld leaves the end of the previous segment, which has other addresses. */
        if (!has_code && (segment.p_flags & PF_X) && segment.p_offset + segment.p_filesz > code_file_offset) {
            *elf_addr = segment.p_vaddr - segment.p_offset + code_file_offset + distance_bytes;
            has_code = true;
        }
        if (has_code && (segment.p_flags & PF_W) && *elf_addr - segment.p_vaddr < segment.p_memsz)
            return true;
    }
    return false;
}
