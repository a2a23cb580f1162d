#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <string.h>

#include "common/elf_identity.h"

/* One executable segment that starts with the headers, as on Arm, and one note. */
struct small_elf {
    Elf32_Ehdr header;
    Elf32_Phdr segments[2];
    Elf32_Nhdr note;
    char note_name[4];
    uint8_t build_id[8];
    uint8_t code[100];
};

static struct small_elf make_elf(uint32_t note_type) {
    struct small_elf elf = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB},
                   .e_phoff = sizeof(Elf32_Ehdr),
                   .e_phnum = 2},
        .segments = {{.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = sizeof elf},
                     {.p_type = PT_NOTE, .p_offset = offsetof(struct small_elf, note), .p_filesz = 24}},
        .note = {4, 8, note_type},
        .note_name = "GNU",
        .build_id = {1, 2, 3, 4, 5, 6, 7, 8},
        .code = "instructions",
    };
    return elf;
}

static struct elf_identity identity_of(const struct small_elf *elf) {
    struct elf_identity identity;
    assert_null(elf_identity_parse(elf, sizeof *elf, &identity));
    return identity;
}

static void a_build_id_is_the_identity(void **state) {
    (void)state;
    struct small_elf elf = make_elf(NT_GNU_BUILD_ID);
    struct elf_identity found = identity_of(&elf);
    struct elf_identity wanted = elf_identity_from_bytes(elf.build_id, sizeof elf.build_id, false);
    assert_true(elf_identity_equal(&found, &wanted));
}

static void the_hash_follows_the_code_and_ignores_stripping(void **state) {
    (void)state;
    struct small_elf elf = make_elf(NT_GNU_ABI_TAG);
    struct elf_identity original = identity_of(&elf);
    assert_true(original.is_hash);
    assert_memory_equal(original.bytes, "\x4c\xcf\x5a\x21\xe6\x9f\x22\x68\xfe\xc4\x23\xcb\x73\x08\xf1\x4c",
                        16); /* recordings hold it */

    elf.header.e_shoff = 12345;
    elf.header.e_shnum = 3;
    struct elf_identity stripped = identity_of(&elf);
    assert_true(elf_identity_equal(&original, &stripped));
    elf.code[99] ^= 1;
    struct elf_identity rebuilt = identity_of(&elf);
    assert_false(elf_identity_equal(&original, &rebuilt));
}

static void a_cut_image_fails_and_the_unknown_equals_nothing(void **state) {
    (void)state;
    struct small_elf elf = make_elf(NT_GNU_ABI_TAG);
    struct elf_identity identity;
    for (size_t size = 0; size < sizeof elf; size++) {
        struct error *error = elf_identity_parse(&elf, size, &identity);
        assert_non_null(error);
        error_destroy(error);
    }
    assert_false(elf_identity_equal(&identity, &identity));
    assert_int_equal(elf_identity_from_bytes(elf.code, ELF_IDENTITY_MAX_BYTES + 1, false).size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_id_is_the_identity),
        cmocka_unit_test(the_hash_follows_the_code_and_ignores_stripping),
        cmocka_unit_test(a_cut_image_fails_and_the_unknown_equals_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
