/* What goes to the target with a program. */
#include "tests/unit/object/workshop.h"

#include <elf.h>
#include <string.h>

#include "host/object/program_files.h"

static void strip_to(const char *name, const char *stripped_name) {
    g_autoptr(GBytes) stripped = NULL;
    workshop_succeed(program_strip(name, &stripped));
    workshop_write_bytes(stripped_name, g_bytes_get_data(stripped, NULL), g_bytes_get_size(stripped));
}

static void assert_strips(const char *name) {
    strip_to(name, "stripped");
    struct module_ref before = workshop_module(name, NULL);
    struct module_ref after = workshop_module("stripped", NULL);
    assert_true(elf_identity_equal(&before.identity, &after.identity));
    workshop_run("grep -q inner %s", name);
    assert_string_equal(workshop_output("grep -cwF -e inner -e outer -e app.c -e .debug_info stripped || true"), "0");
    assert_string_equal(workshop_output("readelf -lW stripped | grep 0x"),
                        workshop_output("readelf -lW %s | grep 0x", name));
    assert_string_equal(workshop_output("readelf -aW stripped 2>&1 >/dev/null"), "");
}

static void test_stripped_programs_run(void **state) {
    (void)state;
    workshop_require("ld.lld mold musl-gcc");
    static const char *const compilers[] = {
        "gcc",
        "gcc -no-pie -fuse-ld=lld",
        "gcc -fuse-ld=mold",
        "gcc -static -Wl,--build-id=none,-z,noseparate-code",
        "musl-gcc",
    };
    workshop_write_app();
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        workshop_run("%s -O2 -g -DSTATUS=42 app.c -o app", compilers[i]);
        assert_strips("app");
        assert_string_equal(workshop_output("./stripped || echo $?"), "42");
    }
}

static void test_any_machine_is_stripped(void **state) {
    (void)state;
    workshop_require("aarch64-linux-gnu-gcc arm-linux-gnueabihf-gcc riscv64-linux-gnu-gcc");
    static const struct {
        const char *build;
        const char *machine;
        uint8_t word_bytes;
    } programs[] = {
        {"aarch64-linux-gnu-gcc -g app.c -o app", "aarch64", 8},
        {"aarch64-linux-gnu-gcc -g app.c -o app -mbig-endian -nostdlib -static -e main", "aarch64", 8},
        {"arm-linux-gnueabihf-gcc -g app.c -o app -Wl,--build-id=none", "arm", 4},
        {"arm-linux-gnueabihf-gcc -g app.c -o app -mbig-endian -nostdlib -static -e main", "arm", 4},
        {"riscv64-linux-gnu-gcc -g app.c -o app", "riscv", 8},
        {"gcc -g app.c -o app; printf '\\265' | dd of=app bs=1 seek=18 conv=notrunc", "k1om", 8},
    };
    workshop_write_app();
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        workshop_run("%s", programs[i].build);
        struct program_kind kind;
        workshop_succeed(program_kind_read("app", &kind));
        assert_string_equal(program_machine_name(kind.machine), programs[i].machine);
        assert_int_equal(kind.word_bytes, programs[i].word_bytes);
        assert_strips("app");
    }
    assert_string_equal(program_machine_name(9999), "ELF machine 9999");
}

static void test_scripts_and_payloads_stay_whole(void **state) {
    (void)state;
    workshop_write("script", "#!/bin/sh\necho hello\n");
    strip_to("script", "copy");
    workshop_write_app();
    workshop_run("cmp script copy; gcc -g app.c -o app; printf PAYLOAD >> app");
    assert_strips("app");
    assert_string_equal(workshop_output("tail -c 7 stripped"), "PAYLOAD");
}

static void test_files_that_cannot_run_are_refused(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"absent", "No such file"}, {"pipe", "not a regular file"}, {"cut", "cut short"},
        {"app.o", "cannot run"},    {"app.debug", "cannot run"},
    };
    workshop_write_app();
    workshop_run("gcc -g -c app.c; gcc app.o -o app; head -c 5000 app > cut; mkfifo pipe; "
                 "objcopy --only-keep-debug app app.debug");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        GBytes *stripped = NULL;
        struct error *error = program_strip(files[i][0], &stripped);
        assert_non_null(error);
        workshop_assert_contains(error->message, files[i][0]);
        workshop_assert_contains(error->message, files[i][1]);
        error_destroy(error);
    }
}

/* "SONAME=PATH" for each, with paths in the workshop made relative, and "(system)" after those that are not private. */
static const char *libraries_of(const char *program, const char *sysroot) {
    g_autoptr(GPtrArray) libraries = NULL;
    workshop_succeed(program_libraries(program, sysroot, &libraries));
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < libraries->len; i++) {
        const struct program_library *library = libraries->pdata[i];
        g_string_append_printf(text, "%s%s=%s%s", i ? " " : "", library->soname, library->host_path,
                               library->is_private ? "" : "(system)");
    }
    g_string_replace(text, workshop_path("/"), "", 0);
    return workshop_keep(g_string_free(text, FALSE));
}

/* bin/app needs lib/liba.so, which needs deep/libb.so. */
static void build_chain(const char *compiler, const char *app_flags, const char *library_flags) {
    workshop_write_app();
    workshop_run("mkdir -p bin lib deep; : > empty.c; cc='%s -Wl,--no-as-needed'; $cc -shared empty.c -o deep/libb.so; "
                 "$cc -shared empty.c -o lib/liba.so -Ldeep -lb %s; "
                 "$cc app.c -o bin/app -Llib -la -lm -Wl,-rpath-link,deep %s",
                 compiler, library_flags, app_flags);
}

static void test_run_paths_are_followed(void **state) {
    (void)state;
    const char *both = "liba.so=lib/liba.so libb.so=deep/libb.so";
    build_chain("gcc", "'-Wl,-rpath,/absent:$ORIGIN/../lib'", "'-Wl,-rpath,${ORIGIN}/../deep'");
    assert_string_equal(libraries_of("bin/app", NULL), both);
    workshop_run("ln -s bin/app link");
    assert_string_equal(libraries_of("link", NULL), both);
    build_chain("gcc", "'-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib:$ORIGIN/../deep'", "");
    assert_string_equal(libraries_of("bin/app", NULL), both);
    build_chain("gcc", "'-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib:$ORIGIN/../deep'", "");
    assert_string_equal(libraries_of("bin/app", NULL), "liba.so=lib/liba.so");
    g_setenv("LD_LIBRARY_PATH", "absent:deep", TRUE);
    assert_string_equal(libraries_of("bin/app", NULL), both);
}

static void test_only_the_programs_machine_counts(void **state) {
    (void)state;
    workshop_require("aarch64-linux-gnu-gcc");
    build_chain("aarch64-linux-gnu-gcc", "", "");
    workshop_run("mv lib/liba.so bin; gcc -shared empty.c -o bin/libb.so");
    assert_string_equal(libraries_of("bin/app", NULL), "liba.so=bin/liba.so");
    workshop_run("mkdir -p 'r[o]ot/usr/lib/aarch64-linux-gnu'; mv deep/libb.so 'r[o]ot/real.so'; "
                 "ln -s /real.so 'r[o]ot/usr/lib/aarch64-linux-gnu/libb.so'");
    assert_string_equal(libraries_of("bin/app", "r[o]ot"), "liba.so=bin/liba.so libb.so=r[o]ot/real.so(system)");
    workshop_run("aarch64-linux-gnu-gcc app.c -o app -Wl,--no-as-needed -latomic");
    assert_string_equal(libraries_of("app", NULL), "libatomic.so.1=/usr/aarch64-linux-gnu/lib/libatomic.so.1(system)");
}

static void test_system_libraries_are_not_private(void **state) {
    (void)state;
    workshop_write_app();
    workshop_run(
        "gcc app.c -o app -Wl,--no-as-needed,-rpath,/usr/lib/x86_64-linux-gnu -lz; gcc -static app.c -o alone");
    assert_true(g_pattern_match_simple("libz.so.1=/*/libz.so.1(system)", libraries_of("app", NULL)));
    assert_string_equal(libraries_of("alone", NULL), "");
    assert_string_equal(libraries_of("app.c", NULL), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workshop_test(test_stripped_programs_run),
        workshop_test(test_any_machine_is_stripped),
        workshop_test(test_scripts_and_payloads_stay_whole),
        workshop_test(test_files_that_cannot_run_are_refused),
        workshop_test(test_run_paths_are_followed),
        workshop_test(test_only_the_programs_machine_counts),
        workshop_test(test_system_libraries_are_not_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
