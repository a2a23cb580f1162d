/* Listings of files that real toolchains built, for a made-up sample at the start of `outer`. */
#include "tests/unit/object/workshop.h"

#include "host/code/asm_listing.h"
#include "host/profile/builder.h"

static const char program[] = "volatile int counter;\n"
                              "__attribute__((noinline)) int callee(int x) { return x + counter; }\n"
                              "int outer(int x) {\n"
                              "    return callee(x) * callee(x + 1) + counter;\n"
                              "}\n"
                              "int main(int argc, char **argv) { return outer(argc); }\n";

static void build(const char *compiler) {
    workshop_write("app.c", program);
    workshop_run("%s -O2 -g app.c -o app", compiler);
}

/* "LINE TEXT" for each instruction, and then the problem. */
static const char *list(const char *name, const char *objdump) {
    struct module_ref reference = workshop_module(name, workshop_path(name));
    AUTO(profile_builder) builder = profile_builder_create();
    profile_builder_add_module(builder, &(struct profile_module){.name = name,
                                                                 .path = reference.target_path,
                                                                 .symbols = MODULE_LINES,
                                                                 .identity = reference.identity});
    profile_builder_function(builder, &(struct profile_function){.name = "outer", .is_named = true});
    profile_builder_frame(builder, &(struct profile_frame){.elf_addr = workshop_symbol("app", "outer") & ~UINT64_C(1)});
    AUTO(profile) profile = profile_builder_finish(builder);

    AUTO(module_store) store = module_store_create(&(struct search_paths){0});
    AUTO(code_reader) reader = code_reader_create(profile, &(struct code_places){.store = store, .objdump = objdump});
    const bool wanted[] = {true};
    const struct frame_heat heat[] = {{1, 1}};
    AUTO(code_pieces) pieces = code_pieces_find(reader, wanted, heat, 1 << 20);
    AUTO(asm_listing) listing = asm_listing_create(pieces);
    assert_int_equal(listing->row_of_frame[0], 0);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < listing->rows->len; i++) {
        const struct asm_row *row = &g_array_index(listing->rows, struct asm_row, i);
        g_string_append_printf(text, "%u %s\n", asm_row_origins(listing, row)->line, row->text ? row->text : "?");
    }
    return workshop_keep(g_string_free(g_string_append(text, listing->problems[0] ? listing->problems[0] : ""), FALSE));
}

static void assert_matches(const char *text, const char *pattern) {
    if (!g_regex_match_simple(pattern, text, G_REGEX_MULTILINE | G_REGEX_DOTALL, 0))
        fail_msg("no '%s' in:\n%s", pattern, text);
}

static void test_every_architecture(void **state G_GNUC_UNUSED) {
    static const char *const cases[][2] = {
        {"gcc", "^4 call +[0-9a-f]+ <callee>$.*<counter>$.*^5 ret$"},
        {"i686-linux-gnu-gcc", "^4 call +[0-9a-f]+ <callee>$.*^5 ret$"},
        {"aarch64-linux-gnu-gcc", "^4 bl +[0-9a-f]+ <callee>$.*^5 ret$"},
        {"riscv64-linux-gnu-gcc", "^4 jal +(ra,)?[0-9a-f]+ <callee>$.*^5 ret$"},
        {"arm-linux-gnueabihf-gcc -mthumb", "\\A0 push .*^4 bl +[0-9a-f]+ <callee>$.*pc}$.*\\.word"},
        {"arm-linux-gnueabihf-gcc -marm", "^\\d push .*^4 bl +[0-9a-f]+ <callee>$.*pc}$.*\\.word"},
    };
    workshop_require("objdump i686-linux-gnu-gcc aarch64-linux-gnu-gcc riscv64-linux-gnu-gcc arm-linux-gnueabihf-gcc");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        build(cases[i][0]);
        assert_matches(list("app", NULL), cases[i][1]);
    }
}

static void test_stripped_arm_code_keeps_its_mode(void **state G_GNUC_UNUSED) {
    workshop_require("arm-linux-gnueabihf-gcc");
    for (int i = 0; i < 4; i++) {
        build(workshop_keep(
            g_strdup_printf("arm-linux-gnueabihf-gcc %s %s", i & 1 ? "-marm" : "-mthumb", i & 2 ? "-rdynamic" : "")));
        workshop_run("arm-linux-gnueabihf-strip app -o stripped");
        const char *whole = list("app", NULL);
        const char *stripped = list("stripped", NULL);
        assert_memory_equal(stripped, whole, strcspn(whole, "\n") + 1);
        assert_matches(stripped, i & 2 ? "<callee>" : "\\A[^\n]*\nno symbol says");
    }
}

static void test_llvm_objdump_serves_too(void **state G_GNUC_UNUSED) {
    workshop_require("llvm-objdump");
    build("gcc");
    assert_matches(list("app", "llvm-objdump"), "^4 callq +0x.* <counter>$");
}

static void test_code_that_nothing_reads_keeps_its_samples(void **state G_GNUC_UNUSED) {
    build("gcc");
    assert_matches(list("app", "/absent/objdump"), "\\A0 \\?\ncannot disassemble with /absent/objdump.*config file");
    workshop_run("cp app alien; printf '\\064\\022' | dd of=alien bs=1 seek=18 conv=notrunc status=none");
    assert_matches(list("alien", NULL), "\\A0 \\?\nno objdump here can read ELF machine 4660.*binutils-multiarch");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workshop_test(test_every_architecture),
        workshop_test(test_stripped_arm_code_keeps_its_mode),
        workshop_test(test_llvm_objdump_serves_too),
        workshop_test(test_code_that_nothing_reads_keeps_its_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
