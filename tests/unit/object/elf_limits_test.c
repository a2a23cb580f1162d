/* The limits of docs/security.md on an ELF file, from both sides. */
#include "tests/unit/object/workshop.h"

#include "host/object/debug_info.h"

/* The message of an error, which is freed; or "" for none. */
static const char *message_of(struct error *error) {
    const char *message = workshop_keep(g_strdup(error ? error->message : ""));
    error_destroy(error);
    return message;
}

static const char *open_with_segments(uint16_t count) {
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[300];
    } contents = {.header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                             .e_type = ET_DYN,
                             .e_version = EV_CURRENT,
                             .e_phoff = sizeof(Elf64_Ehdr),
                             .e_phentsize = sizeof(Elf64_Phdr),
                             .e_phnum = count}};
    workshop_write_bytes("app", &contents, sizeof contents);
    AUTO(elf_file) file = NULL;
    return message_of(elf_file_open("app", &file));
}

static void test_segments(void **state G_GNUC_UNUSED) {
    assert_string_equal(open_with_segments(256), "");
    workshop_assert_contains(open_with_segments(257), "more than 256 segments");
}

/* A file of about 20 KB, with two sections of zeroes that are each this large when unpacked. */
static const char *unpack_two_sections(unsigned size_mb) {
    workshop_run("truncate -s %uM zeroes; objcopy --add-section .debug_addr=zeroes --add-section .debug_ranges=zeroes "
                 "app large; objcopy --compress-debug-sections=zstd large small; rm large",
                 size_mb);
    AUTO(elf_file) file = NULL;
    workshop_succeed(elf_file_open("small", &file));
    AUTO(debug_info) info = NULL;
    return message_of(debug_info_unpack(file, &info));
}

static void test_compressed_sections_share_one_allowance(void **state G_GNUC_UNUSED) {
    workshop_write_app();
    workshop_run("gcc -O2 -g app.c -o app");
    assert_string_equal(unpack_two_sections(32), "");
    workshop_assert_contains(unpack_two_sections(33), "claims an impossible size");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workshop_test(test_segments),
        workshop_test(test_compressed_sections_share_one_allowance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
