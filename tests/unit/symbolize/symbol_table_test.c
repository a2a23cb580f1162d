/* Names for code that has no debug info. */
#include "tests/unit/object/workshop.h"

#include "host/symbolize/symbolizer.h"

static const char *name_at(const char *file, uint64_t elf_addr) {
    AUTO(object) object = NULL;
    workshop_succeed(object_open(file, &object));
    return workshop_frames(object, elf_addr);
}

static const char *name_after(const char *symbol, uint64_t offset) {
    return name_at("code.so", workshop_symbol("code.so", symbol) + offset);
}

static void test_sizes_bound_symbols(void **state) {
    (void)state;
    workshop_write("code.s", ".text\n"
                             ".type sized, @function\n sized: .skip 8\n label: .skip 8\n .size sized, 16\n"
                             ".skip 16\n"
                             ".globl bare\n bare: .skip 16\n"
                             "described: .cfi_startproc\n .skip 16\n .cfi_endproc\n"
                             ".skip 16\n"
                             "last: .skip 16\n");
    workshop_run("gcc -shared -nostdlib code.s -o code.so; strip code.so -o stripped.so");
    assert_string_equal(name_after("sized", 15), "sized");
    assert_string_equal(name_after("sized", 16), "?");
    assert_string_equal(name_after("bare", 15), "bare");
    assert_string_equal(name_after("described", 15), "described");
    assert_string_equal(name_after("described", 16), "?");
    assert_string_equal(name_after("last", 15), "last");
    assert_string_equal(name_after("last", 16), "?");
    assert_string_equal(name_at("stripped.so", workshop_symbol("code.so", "described")), "?");
}

static void test_public_alias_is_chosen(void **state) {
    (void)state;
    workshop_write("code.c",
                   "volatile int state;\n"
                   "#define ALIAS(name, ...) void name(void) __attribute__((alias(\"__lib_release\") __VA_ARGS__))\n"
                   "void __lib_release(void) { state = 1; }\n"
                   "ALIAS(release, , weak); ALIAS(release64, , weak); static ALIAS(own, , used); ALIAS(__old);\n"
                   "__asm__(\".symver __old, drop@OLD\");\n"
                   "__attribute__((flatten)) void caller(void) { __lib_release(); }\n");
    workshop_write("versions", "OLD {}; NEW { global: *; } OLD;");
    workshop_run("gcc -O2 -g -shared -fPIC -fno-semantic-interposition -fno-ipa-icf code.c -o code.so "
                 "-Wl,--version-script=versions; strip code.so -o stripped.so");
    assert_string_equal(name_after("__lib_release", 0), "release:3");
    assert_string_equal(name_after("caller", 0), "release:3 caller:6");
    assert_string_equal(name_at("stripped.so", workshop_symbol("code.so", "__lib_release")), "release");
}

static void test_stripped_functions_are_bounded_not_named(void **state) {
    (void)state;
    workshop_write("code.c", "volatile int state;\n"
                             "void before(void) { state = 1; }\n"
                             "__attribute__((used)) static void hidden(void) { state = 2; state = 3; }\n");
    /* The second copy also loses its section headers, as programs on small systems do. */
    workshop_run("gcc -O1 -shared -fPIC code.c -o code.so; strip code.so -o stripped.so; cp stripped.so bare.so; "
                 "dd if=/dev/zero of=bare.so bs=1 seek=40 count=8 conv=notrunc; "
                 "dd if=/dev/zero of=bare.so bs=1 seek=60 count=4 conv=notrunc");
    uint64_t hidden_addr = workshop_symbol("code.so", "hidden");
    static const char *const files[] = {"stripped.so", "bare.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        AUTO(object) object = NULL;
        workshop_succeed(object_open(files[i], &object));
        assert_string_equal(workshop_frames(object, hidden_addr - 1), "before");
        AUTO(symbolizer) symbolizer = symbolizer_create(object);
        const struct symbol_frame *frames;
        assert_int_equal(symbolizer_lookup(symbolizer, hidden_addr + 5, &frames), 1);
        assert_null(frames[0].function);
        assert_int_equal(frames[0].unnamed_addr, hidden_addr);
        assert_int_equal(symbolizer_level(symbolizer), SYMBOLS_EXPORTED);
    }
}

static void test_vdso_entry_lends_its_name(void **state) {
    (void)state;
    workshop_write("code.s", "worker: .cfi_startproc\n .skip 200\n .cfi_endproc\n"
                             ".globl entry\n .type entry, @function\n entry: jmp worker\n .size entry, . - entry\n");
    workshop_run("gcc -shared -nostdlib code.s -o code.so -Wl,-soname,linux-vdso.so.1; strip code.so -o vdso.so; "
                 "gcc -shared -nostdlib code.s -o other.so -s");
    assert_string_equal(name_at("vdso.so", workshop_symbol("code.so", "worker") + 199), "entry");
    assert_string_equal(name_at("other.so", workshop_symbol("code.so", "worker") + 199), "?");
}

static void test_mapping_symbols_and_thumb_bit(void **state) {
    (void)state;
    workshop_require("aarch64-linux-gnu-gcc arm-linux-gnueabihf-gcc riscv64-linux-gnu-gcc");
    static const char *const machines[][2] = {
        {"aarch64-linux-gnu", ""},
        {"arm-linux-gnueabihf", ".arm"},
        {"arm-linux-gnueabihf", ".thumb"},
        {"riscv64-linux-gnu", ""},
    };
    workshop_write("body.s", ".type first, %function\n first: nop\n nop\n .word 1\n nop\n nop\n"
                             ".type second, %function\n second: nop\n nop\n .size second, . - second\n end: nop\n");
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        workshop_run("echo %s | cat - body.s > code.s; %s-gcc -shared -nostdlib code.s -o code.so; "
                     "readelf -s code.so | grep -q ' [$]d'",
                     machines[i][1], machines[i][0]);
        uint64_t first_addr = workshop_symbol("code.so", "first") & ~UINT64_C(1);
        uint64_t second_addr = workshop_symbol("code.so", "second") & ~UINT64_C(1);
        uint64_t end_addr = workshop_symbol("code.so", "end");
        assert_true(first_addr < second_addr && second_addr < end_addr);
        for (uint64_t elf_addr = first_addr; elf_addr < end_addr; elf_addr += 2)
            assert_string_equal(name_at("code.so", elf_addr), elf_addr < second_addr ? "first" : "second");
    }
}

/* The address that the last branch in a function goes to, according to objdump. */
static uint64_t branch_target(const char *prefix, const char *file, const char *function) {
    const char *target =
        workshop_output("%sobjdump -d --disassemble=%s %s | sed -n 's/.*[ \t]\\([0-9a-f]*\\) <.*>$/\\1/p' "
                        "| tail -n 1",
                        prefix, function, file);
    assert_true(*target);
    return g_ascii_strtoull(target, NULL, 16);
}

struct plt_case {
    const char *prefix;
    const char *assembler_flags;
    const char *jump;  /* to \callee */
    const char *extra; /* a further use of beta, which moves its stub to .plt.got */
    const char *linkers[7];
};

static void assert_stubs_are_named(const struct plt_case *machine) {
    workshop_write("code.s", workshop_keep(g_strdup_printf(".irp callee, alpha, beta, _ZN2ns5gammaEi\n"
                                                           ".type to_\\callee, %%function\n to_\\callee: %s\n"
                                                           ".size to_\\callee, . - to_\\callee\n .endr\n other: %s\n",
                                                           machine->jump, machine->extra)));
    workshop_run("%sas %s code.s -o code.o", machine->prefix, machine->assembler_flags);
    static const char *const callees[][2] = {
        {"to_alpha", "alpha@plt"}, {"to_beta", "beta@plt"}, {"to__ZN2ns5gammaEi", "ns::gamma@plt"}};
    for (const char *const *linker = machine->linkers; *linker; linker++) {
        print_message("%sas %s; %s\n", machine->prefix, machine->assembler_flags, *linker);
        workshop_run("%s -shared code.o -o code.so; %s -shared code.o -s -o stripped.so", *linker, *linker);
        for (size_t i = 0; i < G_N_ELEMENTS(callees); i++) {
            uint64_t stub_addr = branch_target(machine->prefix, "code.so", callees[i][0]);
            assert_string_equal(name_at("code.so", stub_addr), callees[i][1]);
            assert_string_equal(name_at("stripped.so", stub_addr + 7), callees[i][1]);
        }
    }
}

static void test_plt_stubs(void **state) {
    (void)state;
    workshop_require("ld.lld mold aarch64-linux-gnu-ld arm-linux-gnueabihf-ld riscv64-linux-gnu-ld");
    static const struct plt_case machines[] = {
        {"",
         "--64",
         "jmp \\callee@PLT",
         "mov beta@GOTPCREL(%rip), %rax",
         {"ld", "ld -z now", "ld -z ibtplt", "ld.lld", "ld.lld -z force-ibt", "mold"}},
        {"",
         "--32",
         "jmp \\callee@PLT",
         "mov beta@GOT(%ebx), %eax",
         {"ld -m elf_i386", "ld -m elf_i386 -z ibtplt", "ld.lld", "mold"}},
        {"aarch64-linux-gnu-",
         "",
         "b \\callee",
         "adrp x0, :got:beta",
         {"aarch64-linux-gnu-ld", "aarch64-linux-gnu-ld -z force-bti -z pac-plt", "ld.lld", "mold"}},
        {"arm-linux-gnueabihf-",
         "",
         "b \\callee",
         ".word beta(GOT)",
         {"arm-linux-gnueabihf-ld", "arm-linux-gnueabihf-ld --long-plt", "ld.lld", "mold"}},
        {"arm-linux-gnueabihf-", "-mthumb", ".syntax unified; b.w \\callee", "", {"arm-linux-gnueabihf-ld"}},
        {"riscv64-linux-gnu-",
         "-mno-relax -fpic",
         "tail \\callee@plt",
         "la a0, beta",
         {"riscv64-linux-gnu-ld", "ld.lld", "mold"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        assert_stubs_are_named(&machines[i]);
}

static void test_stubs_of_indirect_functions(void **state) {
    (void)state;
    workshop_require("aarch64-linux-gnu-gcc arm-linux-gnueabihf-gcc");
    workshop_write("code.c", "#include <string.h>\n"
                             "void *copy(void *to, void *from, size_t size) { return memcpy(to, from, size); }\n"
                             "int main(void) { return 0; }\n");
    static const char *const prefixes[] = {"", "aarch64-linux-gnu-", "arm-linux-gnueabihf-"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        workshop_run("%sgcc -O2 -static code.c -o app", prefixes[i]);
        assert_string_equal(name_at("app", branch_target(prefixes[i], "app", "copy")), "memcpy@plt");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workshop_test(test_sizes_bound_symbols),
        workshop_test(test_public_alias_is_chosen),
        workshop_test(test_stripped_functions_are_bounded_not_named),
        workshop_test(test_vdso_entry_lends_its_name),
        workshop_test(test_mapping_symbols_and_thumb_bit),
        workshop_test(test_plt_stubs),
        workshop_test(test_stubs_of_indirect_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
