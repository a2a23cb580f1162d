#include "host/symbolize/wait_loops.h"

#include <string.h>

#include "host/object/dynamic_section.h"
#include "host/object/elf_file.h"

enum {
    MAX_FUNCTION_BYTES = 64 << 10
};

bool wait_loops_can_be_told(struct object *object) {
    if (object_machine(object) != EM_X86_64 && object_machine(object) != EM_386)
        return false;
    struct dynamic_section dynamic = dynamic_section_read(object_elf(object));
    const char *name = dynamic_section_text(&dynamic, DT_SONAME);
    return name && (strstr(name, "libgomp") || strstr(name, "libomp") || strstr(name, "libiomp"));
}

bool wait_loops_are_in(Elf *elf, uint64_t start_addr, uint64_t end_addr) {
    static const uint8_t pause[] = {0xf3, 0x90};
    struct cursor code = elf_loaded_bytes(elf, start_addr);
    size_t size_bytes = end_addr - start_addr < MAX_FUNCTION_BYTES ? end_addr - start_addr : MAX_FUNCTION_BYTES;
    const uint8_t *bytes = cursor_bytes(&code, size_bytes);
    return !bytes || memmem(bytes, size_bytes, pause, sizeof pause);
}
