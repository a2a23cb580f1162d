/* The limits of docs/security.md on an ELF file, from both sides. */
#include "tests/unit/object/workshop.h"

#include <lzma.h>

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

/* An xz file that repeats one block of a megabyte, since compressing them all would take seconds. */
static void write_repeated(const char *name, const uint8_t *megabyte, unsigned count) {
    lzma_options_lzma options;
    lzma_lzma_preset(&options, 0);
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
    lzma_block block = {.check = LZMA_CHECK_NONE, .filters = filters};
    lzma_stream_flags flags = {.check = LZMA_CHECK_NONE};
    const size_t room_bytes = 2 << 20;
    g_autofree uint8_t *xz = g_malloc(room_bytes);
    size_t size = LZMA_STREAM_HEADER_SIZE;
    assert_int_equal(lzma_stream_header_encode(&flags, xz), LZMA_OK);
    assert_int_equal(lzma_block_buffer_encode(&block, NULL, megabyte, 1 << 20, xz, &size, room_bytes), LZMA_OK);

    const size_t block_bytes = size - LZMA_STREAM_HEADER_SIZE;
    assert_true(count * block_bytes < room_bytes / 2);
    for (unsigned i = 1; i < count; i++, size += block_bytes)
        memcpy(xz + size, xz + LZMA_STREAM_HEADER_SIZE, block_bytes);
    lzma_index *index = lzma_index_init(NULL);
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(lzma_index_append(index, NULL, lzma_block_unpadded_size(&block), 1 << 20), LZMA_OK);
    assert_int_equal(lzma_index_buffer_encode(index, xz, &size, room_bytes), LZMA_OK);
    flags.backward_size = lzma_index_size(index);
    lzma_index_end(index, NULL);
    assert_int_equal(lzma_stream_footer_encode(&flags, xz + size), LZMA_OK);
    workshop_write_bytes(name, xz, size + LZMA_STREAM_HEADER_SIZE);
}

static const char *unpack_mini_symbols(unsigned size_mb) {
    workshop_run("cp app mini; truncate -s 1M mini");
    g_autofree char *megabyte = NULL;
    assert_true(g_file_get_contents("mini", &megabyte, NULL, NULL));
    write_repeated("mini.xz", (const uint8_t *)megabyte, size_mb);
    workshop_run("objcopy --add-section .gnu_debugdata=mini.xz app outer");
    AUTO(elf_file) outer = NULL;
    workshop_succeed(elf_file_open("outer", &outer));
    AUTO(elf_file) mini = NULL;
    return message_of(elf_file_open_mini(outer, &mini));
}

static void test_mini_symbols(void **state G_GNUC_UNUSED) {
    workshop_write_app();
    workshop_run("gcc -O2 app.c -o app");
    assert_string_equal(unpack_mini_symbols(256), "");
    workshop_assert_contains(unpack_mini_symbols(257), "unpacks to more than 256 MB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workshop_test(test_segments),
        workshop_test(test_compressed_sections_share_one_allowance),
        workshop_test(test_mini_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
