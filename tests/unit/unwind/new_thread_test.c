#include "tests/unit/unwind/scene.h"

enum {
    START,
    CLONE,
    READ,
    AFTER_SYSCALL = 2
};

static void test_a_thread_that_has_not_run_has_no_caller(void **state) {
    (void)state;
    const struct tiny_function functions[] = {
        [START] = {"start", .cfi = LITERAL("\x07\x10")},
        /* syscall; test %rax, %rax; je 1f; ret; 1: xor %ebp, %ebp; call *%rdx; mov $60, %eax; syscall */
        [CLONE] = {"clone", .code = LITERAL("\x0f\x05\x48\x85\xc0\x74\x01\xc3\x31\xed\xff\xd2\xb8\x3c\0\0\0\x0f\x05")},
        [READ] = {"read", .code = LITERAL("\x0f\x05\xc3")},
        {0},
    };
    AUTO(scene) scene = scene_create(EM_X86_64, (struct tiny_module){EM_X86_64, functions, .has_symbols = false});
    uint64_t pc = IN(CLONE) + AFTER_SYSCALL;
    assert_walk(scene, "clone: root", .pc = pc);
    assert_walk(scene, "clone: root", .pc = pc, .stack = NUMBERS(0, 0));

    /* The creator, whose return address makes the stack pointer odd. */
    assert_walk(scene, "clone start: root", .pc = pc, .sp = SLOT(1), .stack = NUMBERS(BACK(START)));
    assert_walk(scene, "clone: absent page", .pc = pc, .sp = SLOT(1));

    assert_walk(scene, "read: absent page", .pc = IN(READ) + AFTER_SYSCALL);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_thread_that_has_not_run_has_no_caller)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
