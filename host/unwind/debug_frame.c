/* libdw reads .debug_frame only from a whole `Dwarf`, and opening one decompresses every debug section of its file. So
 * it is given a small ELF image with a copy of this section alone. */
#include "host/unwind/debug_frame.h"

#include <dwarf.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>

#include "host/object/debug_info.h"

enum {
    MAX_SECTION_BYTES = 256 << 20,
};

struct debug_frame {
    char *image;
    Elf *elf;
    Dwarf *dwarf;
};

static const char section_names[] = "\0.shstrtab\0.debug_frame";
enum {
    STRINGS_NAME = 1,
    FRAME_NAME = 11
};

/* Only a section that libelf cannot decompress by itself costs the opening of all the debug info. */
static struct cursor find_section(struct object *object, Elf *elf) {
    GElf_Shdr header;
    GElf_Chdr compression;
    Elf_Scn *section = elf_section_named(elf, ".debug_frame", &header);
    if (section && header.sh_flags & SHF_COMPRESSED &&
        (!gelf_getchdr(section, &compression) || compression.ch_size > MAX_SECTION_BYTES))
        return cursor_over(NULL, 0);
    if (section && (!(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0))
        return elf_section_bytes(elf, ".debug_frame");
    if ((section || elf_section_named(elf, ".zdebug_frame", &header)) && object_dwarf(object))
        return debug_section(object_dwarf(object), "frame").bytes;
    return cursor_over(NULL, 0);
}

/* A function that the linker discarded keeps its entry, moved to address 0, where it hides the first real functions of
 * a position-independent file. This empties the range of each. */
static void hide_discarded_functions(uint8_t *section, size_t size, size_t address_bytes) {
    struct cursor entries = cursor_over(section, size);
    while (entries.left) {
        size_t offset_bytes = 4;
        uint64_t length = cursor_uint(&entries, 4);
        if (length == DWARF3_LENGTH_64_BIT)
            length = cursor_uint(&entries, offset_bytes = 8);
        const uint8_t *body = cursor_bytes(&entries, length);
        if (!body)
            return;
        struct cursor entry = cursor_over(body, length);
        bool is_common_entry = (uint32_t)cursor_uint(&entry, offset_bytes) == DW_CIE_ID_32;
        uint64_t start_addr = cursor_uint(&entry, address_bytes);
        const uint8_t *range = cursor_bytes(&entry, address_bytes);
        if (!is_common_entry && range && start_addr == 0)
            memset(section + (range - section), 0, address_bytes);
    }
}

/* The headers of either class are written by one macro, since only their types differ. */
#define WRITE_HEADERS(Ehdr, Shdr)                                                                                      \
    do {                                                                                                               \
        Ehdr file = {.e_type = ET_DYN, .e_machine = original->e_machine, .e_version = EV_CURRENT};                     \
        memcpy(file.e_ident, original->e_ident, EI_NIDENT);                                                            \
        file.e_ident[EI_DATA] = ELFDATA2LSB;                                                                           \
        file.e_ehsize = sizeof(Ehdr);                                                                                  \
        file.e_shoff = sizeof(Elf64_Ehdr);                                                                             \
        file.e_shentsize = sizeof(Shdr);                                                                               \
        file.e_shnum = 3;                                                                                              \
        file.e_shstrndx = 1;                                                                                           \
        Shdr sections[3] = {                                                                                           \
            {0},                                                                                                       \
            {.sh_name = STRINGS_NAME, .sh_type = SHT_STRTAB, .sh_offset = NAMES_AT, .sh_size = sizeof section_names},  \
            {.sh_name = FRAME_NAME, .sh_type = SHT_PROGBITS, .sh_offset = FRAMES_AT, .sh_size = frame_bytes},          \
        };                                                                                                             \
        memcpy(image, &file, sizeof file);                                                                             \
        memcpy(image + file.e_shoff, sections, sizeof sections);                                                       \
    } while (0)

enum {
    NAMES_AT = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Shdr),
    FRAMES_AT = NAMES_AT + sizeof section_names,
};

static char *make_image(const GElf_Ehdr *original, const void *frames, uint32_t frame_bytes) {
    char *image = g_malloc0(FRAMES_AT + frame_bytes);
    bool is_32_bit = original->e_ident[EI_CLASS] == ELFCLASS32;
    if (is_32_bit)
        WRITE_HEADERS(Elf32_Ehdr, Elf32_Shdr);
    else
        WRITE_HEADERS(Elf64_Ehdr, Elf64_Shdr);
    memcpy(image + NAMES_AT, section_names, sizeof section_names);
    memcpy(image + FRAMES_AT, frames, frame_bytes);
    hide_discarded_functions((uint8_t *)image + FRAMES_AT, frame_bytes, is_32_bit ? 4 : 8);
    return image;
}

struct debug_frame *debug_frame_open(struct object *object) {
    struct cursor frames = find_section(object, object_elf(object));
    if (!frames.left && object_debug_elf(object) != object_elf(object))
        frames = find_section(object, object_debug_elf(object));
    GElf_Ehdr header;
    if (!frames.left || frames.left > MAX_SECTION_BYTES || !gelf_getehdr(object_elf(object), &header))
        return NULL;
    struct debug_frame *debug_frame = g_new0(struct debug_frame, 1);
    debug_frame->image = make_image(&header, frames.next, (uint32_t)frames.left);
    debug_frame->elf = elf_memory(debug_frame->image, FRAMES_AT + frames.left);
    if (debug_frame->elf)
        debug_frame->dwarf = dwarf_begin_elf(debug_frame->elf, DWARF_C_READ, NULL);
    return debug_frame;
}

void debug_frame_destroy(struct debug_frame *debug_frame) {
    if (!debug_frame)
        return;
    dwarf_end(debug_frame->dwarf);
    elf_end(debug_frame->elf);
    g_free(debug_frame->image);
    g_free(debug_frame);
}

Dwarf_CFI *debug_frame_cfi(const struct debug_frame *debug_frame) {
    return debug_frame ? dwarf_getcfi(debug_frame->dwarf) : NULL;
}
