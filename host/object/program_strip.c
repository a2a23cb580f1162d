/* Strips a program for any machine. Nothing that is loaded moves, so file offsets mean the same in both copies. */
#include "host/object/program_files.h"

#include <string.h>

#include "host/object/elf_file.h"

struct stripper {
    const struct elf_file *file;
    const char *original;
    size_t original_bytes;
    GString *copy;
};

static bool is_within(const struct stripper *stripper, uint64_t file_offset, uint64_t size) {
    return file_offset <= stripper->original_bytes && size <= stripper->original_bytes - file_offset;
}

static void grow(GString *bytes, size_t size) {
    size_t old_size = bytes->len;
    if (size > old_size)
        memset(g_string_set_size(bytes, size)->str + old_size, 0, size - old_size);
}

static void copy_in_place(struct stripper *stripper, uint64_t file_offset, uint64_t size) {
    if (!size || !is_within(stripper, file_offset, size))
        return;
    grow(stripper->copy, file_offset + size);
    memcpy(stripper->copy->str + file_offset, stripper->original + file_offset, size);
}

/* What lies between segments stays zero: after patchelf, that is where the debug sections are. */
static void copy_loaded(struct stripper *stripper) {
    const GElf_Ehdr *header = &stripper->file->header;
    copy_in_place(stripper, 0, gelf_fsize(stripper->file->elf, ELF_T_EHDR, 1, EV_CURRENT));
    copy_in_place(stripper, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(stripper->file->elf, i, &segment); i++)
        copy_in_place(stripper, segment.p_offset, segment.p_filesz);
}

/* Writes one ELF structure of the file's class, given in the host's byte order. */
static void put(struct stripper *stripper, size_t file_offset, Elf_Type type, void *structure) {
    Elf *elf = stripper->file->elf;
    size_t size = gelf_fsize(elf, type, 1, EV_CURRENT);
    grow(stripper->copy, file_offset + size);
    Elf_Data from = {.d_buf = structure, .d_type = type, .d_version = EV_CURRENT, .d_size = size};
    Elf_Data to = {.d_buf = stripper->copy->str + file_offset, .d_version = EV_CURRENT, .d_size = size};
    gelf_xlatetof(elf, &to, &from, stripper->file->header.e_ident[EI_DATA]);
}

static bool is_64_bit(const struct stripper *stripper) {
    return stripper->file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static void append_section_header(struct stripper *stripper, GElf_Shdr *wide) {
    Elf32_Shdr narrow = {wide->sh_name, wide->sh_type, wide->sh_flags, wide->sh_addr,      wide->sh_offset,
                         wide->sh_size, wide->sh_link, wide->sh_info,  wide->sh_addralign, wide->sh_entsize};
    put(stripper, stripper->copy->len, ELF_T_SHDR, is_64_bit(stripper) ? (void *)wide : &narrow);
}

static void put_file_header(struct stripper *stripper, size_t table_offset, size_t section_count) {
    if (is_64_bit(stripper)) {
        Elf64_Ehdr header = stripper->file->header;
        header.e_shoff = table_offset;
        header.e_shnum = section_count;
        header.e_shstrndx = section_count - 1;
        put(stripper, 0, ELF_T_EHDR, &header);
    } else {
        Elf32_Ehdr header = *elf32_getehdr(stripper->file->elf);
        header.e_shoff = table_offset;
        header.e_shnum = section_count;
        header.e_shstrndx = section_count - 1;
        put(stripper, 0, ELF_T_EHDR, &header);
    }
}

/* The loaded sections keep their headers, since a static program's unwind tables can only be found through them, and
 * their numbers, which the dynamic symbols refer to. */
static GArray *list_kept_sections(struct stripper *stripper, GString *names) {
    GArray *headers = g_array_new(FALSE, TRUE, sizeof(GElf_Shdr));
    g_array_set_size(headers, 1);
    Elf *elf = stripper->file->elf;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && elf_ndxscn(section) < SHN_LORESERVE - 2;) {
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_section_name(elf, &header);
        /* Some linkers put the build-id in a note that is not loaded. */
        if (!(header.sh_flags & SHF_ALLOC) && strcmp(name, ".note.gnu.build-id") != 0)
            continue;
        if (header.sh_type == SHT_NOTE)
            copy_in_place(stripper, header.sh_offset, header.sh_size);
        header.sh_name = names->len;
        g_string_append_len(names, name, (gssize)strlen(name) + 1);
        g_array_set_size(headers, elf_ndxscn(section));
        g_array_append_val(headers, header);
    }
    return headers;
}

static void append_sections(struct stripper *stripper) {
    static const char first_names[] = "\0.shstrtab";
    g_autoptr(GString) names = g_string_new_len(first_names, sizeof first_names);
    g_autoptr(GArray) headers = list_kept_sections(stripper, names);
    GElf_Shdr names_header = {.sh_name = 1,
                              .sh_type = SHT_STRTAB,
                              .sh_offset = stripper->copy->len,
                              .sh_size = names->len,
                              .sh_addralign = 1};
    g_string_append_len(stripper->copy, names->str, (gssize)names->len);
    size_t table_offset = (stripper->copy->len + 7) & ~(size_t)7;
    grow(stripper->copy, table_offset);
    for (guint i = 0; i < headers->len; i++) {
        GElf_Shdr *header = &g_array_index(headers, GElf_Shdr, i);
        if (header->sh_link >= headers->len)
            header->sh_link = SHN_UNDEF;
        append_section_header(stripper, header);
    }
    append_section_header(stripper, &names_header);
    put_file_header(stripper, table_offset, headers->len + 1);
}

/* Where the ELF file ends. What follows was appended to it, and a program that has such a payload reads it. */
static size_t payload_offset(const struct stripper *stripper, size_t loaded_bytes, size_t section_count) {
    const GElf_Ehdr *file_header = &stripper->file->header;
    uint64_t end = MAX(loaded_bytes, file_header->e_shoff + section_count * file_header->e_shentsize);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(stripper->file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS)
            end = MAX(end, header.sh_offset + header.sh_size);
    return MIN(end, stripper->original_bytes);
}

static struct error *read_whole(const char *path, GBytes **bytes) {
    g_autoptr(GError) failure = NULL;
    char *contents = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &contents, &size, &failure))
        return error_new("%s", failure->message);
    *bytes = g_bytes_new_take(contents, size);
    return NULL;
}

struct error *program_strip(const char *path, GBytes **stripped) {
    struct program_kind kind;
    TRY(program_kind_read(path, &kind));
    if (!kind.is_elf)
        return read_whole(path, stripped);
    AUTO(elf_file) file = NULL;
    TRY(error_advise(error_wrap(elf_file_open(path, &file), "cannot read %s", path), "build or copy it again"));
    if (!file->has_code)
        return error_advise(error_new("%s is an object file or a debug file, and cannot run", path),
                            "name the linked program instead");
    size_t section_count = 0;
    if (elf_getshdrnum(file->elf, &section_count) != 0 || section_count == 0)
        return read_whole(path, stripped);

    struct stripper stripper = {.file = file, .copy = g_string_new(NULL)};
    stripper.original = elf_rawfile(file->elf, &stripper.original_bytes);
    copy_loaded(&stripper);
    size_t payload = payload_offset(&stripper, stripper.copy->len, section_count);
    append_sections(&stripper);
    g_string_append_len(stripper.copy, stripper.original + payload, (gssize)(stripper.original_bytes - payload));
    *stripped = g_string_free_to_bytes(stripper.copy);
    return NULL;
}
