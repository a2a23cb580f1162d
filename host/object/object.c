#include "host/object/object.h"

#include "host/object/debug_info.h"

struct object {
    struct elf_file *image;
    struct debug_info *info;
    bool is_info_read;
};

struct error *object_open(const char *path, struct object **object) {
    struct elf_file *image = NULL;
    TRY(error_wrap(elf_file_open(path, &image), "cannot read %s", path));
    *object = g_new0(struct object, 1);
    (*object)->image = image;
    return NULL;
}

void object_destroy(struct object *object) {
    if (!object)
        return;
    debug_info_destroy(object->info);
    elf_file_destroy(object->image);
    g_free(object);
}

Elf *object_elf(const struct object *object) {
    return object->image->elf;
}

Elf *object_debug_elf(const struct object *object) {
    return object->image->elf;
}

Dwarf *object_dwarf(struct object *object) {
    if (!object->is_info_read)
        error_destroy(debug_info_open(object->image, &object->info));
    object->is_info_read = true;
    return object->info ? object->info->dwarf : NULL;
}

uint16_t object_machine(const struct object *object) {
    return object->image->header.e_machine;
}

bool object_offset_to_addr(const struct object *object, uint64_t file_offset, uint64_t *elf_addr) {
    for (int i = 0; i < object->image->header.e_phnum; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(object->image->elf, i, &segment) && segment.p_type == PT_LOAD &&
            file_offset >= segment.p_offset && file_offset - segment.p_offset < segment.p_filesz) {
            *elf_addr = segment.p_vaddr + (file_offset - segment.p_offset);
            return true;
        }
    }
    return false;
}
