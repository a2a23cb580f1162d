/* The architectures whose calls leave the return address in a register. */
#include "tests/unit/unwind/scene.h"

/* ---- AArch64 ---- */

enum {
    X29 = 29,
    X30 = 30,
    VG = 46
};
enum {
    START,
    LEAF,
    FRAMED,
    SIGRETURN,
    SCALABLE,
    STUB,
    VDSO,
    RESOLVER
};

static struct scene *make_aarch64(void) {
    const struct tiny_function functions[] = {
        [START] = {"start", .cfi = LITERAL("\x07\x1e")},
        [LEAF] = {"leaf", .cfi = LITERAL("")},
        [FRAMED] = {"framed",
                    .cfi = LITERAL("\x2d\x0e\x20\x9d\x04\x9e\x03")}, /* signs x30; a record under two more words */
        [SIGRETURN] = {"sigreturn", .code = LITERAL("\x68\x11\x80\xd2\x01\x00\x00\xd4")},
        /* CFA = sp + 16 + 8 * VG, with the record on top */
        [SCALABLE] = {"scalable", .cfi = LITERAL("\x0f\x08\x8f\x10\x92\x2e\x00\x38\x1e\x22\x9d\x02\x9e\x01")},
        /* adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17 */
        [STUB] = {"stub", .code = LITERAL("\x10\x00\x00\x90\x11\x02\x40\xf9\x10\x02\x00\x91\x20\x02\x1f\xd6")},
        /* stp x29, x30, [sp, #-32]!; b to the call; ... ldp x29, x30, [sp], #32; ret */
        [VDSO] = {"vdso", .code = LITERAL("\xfd\x7b\xbe\xa9\x0e\x00\x00\x14"),
                  .resume = LITERAL("\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6")},
        [RESOLVER] = {"resolver", .code = LITERAL("\x1f\x20\x03\xd5"),
                      .cfi = LITERAL("\x44\x0e\x10\x11\x1e\x7f")}, /* after a nop, x30 is at CFA + 8 */
        {0},
    };
    return scene_create(EM_AARCH64, (struct tiny_module){EM_AARCH64, .functions = functions});
}

static void test_authentication_codes_are_stripped(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    uint64_t for_48_bits = UINT64_C(0x5a) << 48;
    uint64_t for_39_bits = UINT64_C(0x7ab5) << 39;
    assert_walk(scene, "leaf framed framed start: root", .pc = IN(LEAF), .regs[X30] = BACK(FRAMED),
                .stack = NUMBERS(0, BACK(FRAMED) | for_48_bits, 0, 0, 0, BACK(START) | for_39_bits, 0, 0));
}

static void test_the_link_register_serves_only_once(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "leaf leaf: no tables", .pc = IN(LEAF), .regs[X30] = BACK(LEAF), .stack = NUMBERS(0));
}

static void test_scalable_frames_with_and_without_the_vector_length(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "scalable: no tables", .pc = IN(SCALABLE), .unsampled = UINT64_C(1) << VG,
                .stack = NUMBERS([5] = BACK(START)));
    assert_walk(scene, "scalable start: root", .pc = IN(SCALABLE), .regs[VG] = 4, .stack = NUMBERS([5] = BACK(START)));
    assert_walk(scene, "scalable start: root", .pc = IN(SCALABLE), .regs[X29] = SLOT(4), .unsampled = UINT64_C(1) << VG,
                .stack = NUMBERS([5] = BACK(START)));
}

static void test_aarch64_signal_frame_restores_the_link_register(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    enum {
        X0 = (128 + 176 + 8) / 8
    };
    assert_walk(scene, "leaf sigreturn leaf start: root", .pc = IN(LEAF), .regs[X30] = IN(SIGRETURN),
                .stack = NUMBERS([X0 + 30] = BACK(START), SLOT(100), IN(LEAF), [100] = 0));
}

static void test_aarch64_stubs_and_vdso_without_tables(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "stub start: root", .pc = IN(STUB) + 4, .regs[X30] = BACK(START), .stack = NUMBERS(0));
    assert_walk(scene, "vdso start: root", .pc = IN(VDSO), .regs[X30] = BACK(START), .stack = NUMBERS(0, BACK(LEAF)));
    assert_walk(scene, "vdso start: root", .pc = BACK(VDSO), .regs[X30] = BACK(VDSO), .stack = NUMBERS(0, BACK(START)));
}

static void test_a_resolver_whose_tables_omit_the_stubs_push(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "resolver framed start: root", .pc = IN(RESOLVER),
                .stack = NUMBERS([3] = BACK(FRAMED), 0, BACK(START)));
}

static void test_the_chain_counts_only_from_the_frames_own_record(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "framed start: root", .pc = IN(FRAMED), .regs[X29] = SLOT(0), .chain = NUMBERS(BACK(START)));
    assert_walk(scene, "framed: absent page", .pc = IN(FRAMED), .regs[X29] = SLOT(900), .chain = NUMBERS(BACK(START)));
}

static void test_tables_resume_after_a_record_of_unknown_place(void **state) {
    (void)state;
    AUTO(scene) scene = make_aarch64();
    assert_walk(scene, "jit framed start: root", .pc = SCENE_JIT, .regs[X29] = SLOT(0),
                .stack = NUMBERS(SLOT(6), BACK(FRAMED), 0, BACK(LEAF), 0, 0, 0, BACK(START)));
}

/* ---- ARM ---- */

enum {
    ARM_ENTRY,
    POPS,
    BY_R7,
    LONG,
    GENERIC,
    EPILOGUE,
    RESTORER,
    REFUSES,
    DEBUG_FRAME
};

/* The second word of a function's index entry, to point at a word of the table. */
static uint32_t extab_at(unsigned function, unsigned word) {
    return (4 * word - TINY_FUNCTION_BYTES - 8 * function - 4) & INT32_MAX;
}

static struct scene *make_arm(uint16_t agent_machine) {
    const struct tiny_function functions[] = {
        [ARM_ENTRY] = {"entry", .code = LITERAL("\x00\xb0\xa0\xe3\xfe\xff\xff\xeb")}, /* mov fp, #0; bl */
        [POPS] = {"pops", .exidx = 0x8001a9b0, .is_thumb = true},                     /* sp += 8; pop {r4, r5, lr} */
        [BY_R7] = {"by_r7", .exidx = 0x80978408, .is_thumb = true},                   /* sp = r7; pop {r7, lr} */
        [LONG] = {"long", .exidx = extab_at(LONG, 0)},
        [GENERIC] = {"generic", .exidx = extab_at(GENERIC, 2)},
        /* push {r4, lr}; cmp r0, #0; it eq; popeq {r4, pc}; pop.w {r4, lr}; bx lr */
        [EPILOGUE] = {"epilogue", .exidx = 0x80a8b0b0, .is_thumb = true,
                      .code = LITERAL("\x10\xb5\x00\x28\x08\xbf\x10\xbd\xbd\xe8\x10\x40\x70\x47")},
        [RESTORER] = {"restorer", .code = LITERAL("\x4f\xf0\xad\x07\x00\xdf"), .is_thumb = true},
        [REFUSES] = {"refuses", .exidx = 0x808000b0},
        [DEBUG_FRAME] = {"debug_frame", .cfi = LITERAL("\x0e\x08\x8e\x01")},
        {0},
    };
    /* vpop {d8, d9}; sp += 0x204; pop {lr}. Then a personality routine's address, and pop {r3}; pop {lr}. */
    struct literal extab = LITERAL("\x81\xc9\x01\x81\x00\x84\x00\xb2"
                                   "\x00\x01\x00\x00\x84\x08\xb1\x01\xb0\xb0\xb0\x00");
    return scene_create(agent_machine,
                        (struct tiny_module){EM_ARM, functions, .first_is_entry = true, .in_debug_frame = true,
                                             .has_discarded = true, .extab = extab});
}

#define ENTRY_RETURN (IN(ARM_ENTRY) + 8)

static void test_exception_tables(void **state) {
    (void)state;
    AUTO(scene) scene = make_arm(EM_ARM);
    assert_walk(scene, "debug_frame pops by_r7 generic long entry: root", .pc = IN(DEBUG_FRAME), .regs[7] = SLOT32(10),
                .stack = NUMBERS(0, BACK(POPS) | 1, [6] = BACK(BY_R7) | 1, [11] = BACK(GENERIC), 0, BACK(LONG),
                                 [14 + 4 + 0x81] = ENTRY_RETURN));
    assert_walk(scene, "debug_frame refuses: no tables", .pc = IN(DEBUG_FRAME), .stack = NUMBERS(0, BACK(REFUSES), 0));
}

static void test_thumb_prologues_and_epilogues_on_both_kernels(void **state) {
    (void)state;
    for (int is_64_bit = 0; is_64_bit < 2; is_64_bit++) {
        AUTO(scene) scene = make_arm(is_64_bit ? EM_AARCH64 : EM_ARM);
        struct literal_sample sample = {.stack = NUMBERS(0, BACK(DEBUG_FRAME), 0, ENTRY_RETURN)};
        sample.regs[is_64_bit ? X30 : 14] = ENTRY_RETURN;
        for (unsigned offset = 0; offset <= 12; offset += offset == 8 ? 4 : 2) {
            sample.pc = IN(EPILOGUE) + offset;
            bool has_frame = offset > 0 && offset < 12;
            assert_string_equal(scene_walk(scene, &sample),
                                has_frame ? "epilogue debug_frame entry: root" : "epilogue entry: root");
        }
    }
}

static void test_arm_signal_frame(void **state) {
    (void)state;
    AUTO(scene) scene = make_arm(EM_ARM);
    enum {
        R0 = 2 + 160 / 4
    };
    assert_walk(scene, "debug_frame restorer epilogue entry: root", .pc = IN(DEBUG_FRAME),
                .stack = NUMBERS(0, IN(RESTORER) | 1, [R0 + 13] = SLOT32(100), ENTRY_RETURN, IN(EPILOGUE), [100] = 0));
}

/* ---- RISC-V ---- */

static void test_riscv_without_tables(void **state) {
    (void)state;
    const struct tiny_function functions[] = {
        {"clone", .resume = LITERAL("\x93\x08\xd0\x05\x73\x00\x00\x00")}, /* li a7, 93; ecall */
        {"leaf", .code = LITERAL("\x05\x05\x82\x80")},                    /* addi a0, a0, 1; ret */
        {"returns", .cfi = LITERAL(""),
         .resume = LITERAL("\xe2\x60\x05\x61\x82\x80")}, /* ld ra, 24(sp); addi sp, sp, 32; ret */
        /* addi sp, sp, -16; sd ra, 8(sp); j to the call; ... j back to it */
        {"forever", .code = LITERAL("\x41\x11\x06\xe4\x2d\xa8"), .resume = LITERAL("\xfd\xbf")},
        {"sigreturn", .code = LITERAL("\x93\x08\xb0\x08\x73\x00\x00\x00")},
        {0},
    };
    AUTO(scene) scene = scene_create(EM_RISCV, (struct tiny_module){EM_RISCV, .functions = functions});
    enum {
        RA = 1,
        PC = (128 + 176) / 8
    };
    assert_walk(scene, "leaf returns forever clone: root", .pc = IN(1), .regs[RA] = BACK(2),
                .stack = NUMBERS(0, BACK(0), 0, BACK(3), 0, BACK(0)));
    assert_walk(scene, "leaf sigreturn leaf clone: root", .pc = IN(1), .regs[RA] = IN(4),
                .stack = NUMBERS([PC] = IN(1), BACK(0), SLOT(100), [100] = 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_authentication_codes_are_stripped),
        cmocka_unit_test(test_the_link_register_serves_only_once),
        cmocka_unit_test(test_scalable_frames_with_and_without_the_vector_length),
        cmocka_unit_test(test_aarch64_signal_frame_restores_the_link_register),
        cmocka_unit_test(test_aarch64_stubs_and_vdso_without_tables),
        cmocka_unit_test(test_a_resolver_whose_tables_omit_the_stubs_push),
        cmocka_unit_test(test_the_chain_counts_only_from_the_frames_own_record),
        cmocka_unit_test(test_tables_resume_after_a_record_of_unknown_place),
        cmocka_unit_test(test_exception_tables),
        cmocka_unit_test(test_thumb_prologues_and_epilogues_on_both_kernels),
        cmocka_unit_test(test_arm_signal_frame),
        cmocka_unit_test(test_riscv_without_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
