/* A module that a target sent: its symbols, lines, inlined functions and unwind tables. */
#include "tests/fuzz/fuzzer.h"

#include "host/symbolize/symbolizer.h"
#include "host/unwind/tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_input("module", data, size);
    AUTO(object) object = NULL;
    if (!succeeded(object_open("module", &object)))
        return 0;
    AUTO(symbolizer) symbolizer = symbolizer_create(object);
    AUTO(unwind_tables) tables = unwind_tables_create(object);
    for (uint64_t file_offset = 0; file_offset < MIN(size, 2048); file_offset += 22) {
        uint64_t elf_addr = 0;
        const struct symbol_frame *frames = NULL;
        if (!object_offset_to_addr(object, file_offset, &elf_addr))
            continue;
        g_assert_cmpuint(symbolizer_lookup(symbolizer, elf_addr, &frames), >, 0);
        if (unwind_tables_architecture(tables))
            g_assert_nonnull(unwind_tables_find(tables, (struct code_site){file_offset, file_offset % 4})->rule);
    }
    return 0;
}
