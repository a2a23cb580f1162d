#include "tests/unit/unwind/tiny_module.h"

#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static const char section_names[] = "\0.text\0.eh_frame\0.debug_frame\0.symtab\0.strtab";
enum {
    TEXT_NAME = 1,
    EH_FRAME_NAME = 7,
    DEBUG_FRAME_NAME = 17,
    SYMTAB_NAME = 30,
    STRTAB_NAME = 38
};

struct machine_facts {
    unsigned word_bytes;
    uint8_t return_register;
    struct literal on_entry;
    struct literal call;
};

static struct machine_facts facts_of(uint16_t machine) {
    switch (machine) {
    case EM_386:
        return (struct machine_facts){4, 8, LITERAL("\x0c\x04\x04\x88\x01"), LITERAL("\xff\xd0")};
    case EM_AARCH64:
        return (struct machine_facts){8, 30, LITERAL("\x0c\x1f\x00"), LITERAL("\x00\x00\x3f\xd6")};
    case EM_ARM:
        return (struct machine_facts){4, 14, LITERAL("\x0c\x0d\x00"), LITERAL("\x33\xff\x2f\xe1")};
    case EM_RISCV:
        return (struct machine_facts){8, 1, LITERAL("\x0c\x02\x00"), LITERAL("\x82\x95")};
    default:
        return (struct machine_facts){8, 16, LITERAL("\x0c\x07\x08\x90\x01"), LITERAL("\xff\xd0")};
    }
}

static void put(GByteArray *out, uint64_t value, unsigned bytes) {
    value = GUINT64_TO_LE(value);
    g_byte_array_append(out, (const uint8_t *)&value, bytes);
}

static void put_literal(GByteArray *out, struct literal literal) {
    g_byte_array_append(out, (const uint8_t *)literal.bytes, (unsigned)literal.size);
}

static void put_entry(GByteArray *out, const struct tiny_module *module, uint64_t addr, uint64_t size,
                      struct literal cfi) {
    unsigned word_bytes = facts_of(module->machine).word_bytes;
    put(out, 4 + 2 * word_bytes + cfi.size, 4);
    put(out, module->in_debug_frame ? 0 : out->len, 4);
    put(out, addr, word_bytes);
    put(out, size, word_bytes);
    put_literal(out, cfi);
}

static GByteArray *make_frames(const struct tiny_module *module) {
    struct machine_facts facts = facts_of(module->machine);
    GByteArray *out = g_byte_array_new();
    put(out, 9 + facts.on_entry.size, 4);
    put(out, module->in_debug_frame ? UINT32_MAX : 0, 4);
    const uint8_t head[] = {1, 0, 1, (uint8_t)(0x80 - facts.word_bytes), facts.return_register};
    g_byte_array_append(out, head, sizeof head);
    put_literal(out, facts.on_entry);
    if (module->has_discarded)
        put_entry(out, module, 0, TINY_EXIDX_ADDR, LITERAL("\x0e\x70"));
    for (size_t i = 0; module->functions[i].name; i++)
        if (module->functions[i].cfi.bytes)
            put_entry(out, module, tiny_addr(i), TINY_FUNCTION_BYTES, module->functions[i].cfi);
    return out;
}

static void place(uint8_t *text, uint64_t addr, struct literal literal) {
    if (literal.size)
        memcpy(text + addr - TINY_TEXT_ADDR, literal.bytes, literal.size);
}

/* Returns the number of functions. */
static size_t make_text(const struct tiny_module *module, uint8_t *text) {
    size_t i = 0;
    for (; module->functions[i].name; i++) {
        const struct tiny_function *function = &module->functions[i];
        struct literal call = function->is_thumb ? LITERAL("\x98\x47") : facts_of(module->machine).call;
        place(text, tiny_addr(i) + TINY_RETURN_OFFSET - call.size, call);
        place(text, tiny_addr(i), function->code);
        place(text, tiny_addr(i) + TINY_RETURN_OFFSET, function->resume);
        uint32_t entry_addr = (uint32_t)(TINY_EXIDX_ADDR + 8 * i);
        uint32_t entry[] = {GUINT32_TO_LE((uint32_t)(tiny_addr(i) - entry_addr) & INT32_MAX),
                            GUINT32_TO_LE(function->exidx ? function->exidx : 1)};
        place(text, entry_addr, (struct literal){(const char *)entry, sizeof entry});
    }
    place(text, TINY_EXIDX_ADDR - TINY_FUNCTION_BYTES, module->extab);
    return i;
}

static Elf_Data *add_section(Elf *elf, GElf_Shdr header, void *bytes, size_t size) {
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    data->d_buf = bytes;
    data->d_size = size;
    data->d_align = 8;
    data->d_type = header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    gelf_update_shdr(section, &header);
    return data;
}

static void add_symbols(Elf *elf, const struct tiny_module *module, size_t count, void *room, GByteArray *names) {
    GElf_Shdr header = {.sh_name = SYMTAB_NAME, .sh_type = SHT_SYMTAB, .sh_link = 4, .sh_info = 1};
    Elf_Data *table = add_section(elf, header, room, gelf_fsize(elf, ELF_T_SYM, count + 1, EV_CURRENT));
    for (size_t i = 0; i < count; i++) {
        const struct tiny_function *function = &module->functions[i];
        GElf_Sym symbol = {.st_name = names->len,
                           .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                           .st_shndx = 1,
                           .st_value = tiny_addr(i) | function->is_thumb,
                           .st_size = TINY_FUNCTION_BYTES};
        put_literal(names, (struct literal){function->name, strlen(function->name) + 1});
        gelf_update_sym(table, (int)i + 1, &symbol);
    }
}

static void add_segments(Elf *elf, const struct tiny_module *module, size_t count, uint64_t text_offset) {
    gelf_update_phdr(elf, 0,
                     &(GElf_Phdr){.p_type = PT_LOAD,
                                  .p_flags = PF_R | PF_X,
                                  .p_offset = text_offset,
                                  .p_vaddr = TINY_TEXT_ADDR,
                                  .p_filesz = TINY_TEXT_BYTES,
                                  .p_memsz = TINY_TEXT_BYTES});
    gelf_update_phdr(elf, 1,
                     &(GElf_Phdr){.p_type = module->machine == EM_ARM ? PT_ARM_EXIDX : PT_NULL,
                                  .p_offset = text_offset + TINY_EXIDX_ADDR - TINY_TEXT_ADDR,
                                  .p_vaddr = TINY_EXIDX_ADDR,
                                  .p_filesz = 8 * count});
}

char *tiny_module_write(const struct tiny_module *module, uint64_t *text_offset) {
    char *path = NULL;
    int fd = g_file_open_tmp("tiny-XXXXXX", &path, NULL);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    GElf_Ehdr header;
    gelf_newehdr(elf, facts_of(module->machine).word_bytes == 4 ? ELFCLASS32 : ELFCLASS64);
    gelf_getehdr(elf, &header);
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_type = ET_DYN;
    header.e_machine = module->machine;
    header.e_version = EV_CURRENT;
    header.e_entry = module->first_is_entry ? TINY_TEXT_ADDR : 0;
    header.e_shstrndx = module->has_symbols ? 4 : 3;
    gelf_update_ehdr(elf, &header);
    gelf_newphdr(elf, 2);

    g_autofree uint8_t *text = g_malloc0(TINY_TEXT_BYTES);
    size_t count = make_text(module, text);
    g_autoptr(GByteArray) frames = make_frames(module);
    g_autoptr(GByteArray) names = g_byte_array_new();
    put_literal(names, (struct literal){section_names, sizeof section_names});
    g_autofree void *symbols = g_malloc0_n(count + 1, sizeof(GElf_Sym));
    GElf_Shdr text_header = {.sh_name = TEXT_NAME,
                             .sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = TINY_TEXT_ADDR};
    add_section(elf, text_header, text, TINY_TEXT_BYTES);
    add_section(
        elf, (GElf_Shdr){.sh_name = module->in_debug_frame ? DEBUG_FRAME_NAME : EH_FRAME_NAME, .sh_type = SHT_PROGBITS},
        frames->data, frames->len);
    if (module->has_symbols)
        add_symbols(elf, module, count, symbols, names);
    add_section(elf, (GElf_Shdr){.sh_name = STRTAB_NAME, .sh_type = SHT_STRTAB}, names->data, names->len);

    elf_update(elf, ELF_C_NULL);
    *text_offset = gelf_getshdr(elf_getscn(elf, 1), &text_header)->sh_offset;
    add_segments(elf, module, count, *text_offset);
    g_assert_cmpint(elf_update(elf, ELF_C_WRITE), >, 0);
    elf_end(elf);
    close(fd);
    return path;
}
