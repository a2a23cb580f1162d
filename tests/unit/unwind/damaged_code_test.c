/* Random bytes as instructions, unwind tables and exception tables. Run under the sanitizers, this is a small fuzzer.
 */
#include "tests/unit/unwind/scene.h"

enum {
    FUNCTIONS = 24,
    ROUNDS = 12
};

static struct literal random_literal(GRand *random, GPtrArray *keep, size_t size, int highest) {
    char *bytes = g_malloc(size);
    g_ptr_array_add(keep, bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)g_rand_int_range(random, 0, highest + 1);
    return (struct literal){bytes, size};
}

static unsigned walk_everywhere(struct scene *scene, GRand *random) {
    unsigned callers = 0;
    for (uint64_t pc = IN(0); pc < IN(FUNCTIONS); pc += 12) {
        uint64_t stack[16];
        struct literal_sample sample = {.pc = pc, .stack = {stack, ARRAY_LENGTH(stack)}};
        for (size_t i = 0; i < SNAPSHOT_MAX_REGS; i++) {
            size_t index = (size_t)g_rand_int_range(random, 0, FUNCTIONS);
            sample.regs[i] = stack[i % ARRAY_LENGTH(stack)] = g_rand_boolean(random) ? BACK(index) : SLOT(index);
        }
        scene_walk(scene, &sample);
        assert_in_range(scene->trail.count, 1, 100);
        callers += scene->trail.count - 1;
    }
    return callers;
}

static void test_every_walk_ends(void **state) {
    (void)state;
    static const uint16_t machines[] = {EM_X86_64, EM_386, EM_AARCH64, EM_ARM, EM_RISCV};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned callers = 0;
    for (size_t round = 0; round < ROUNDS * ARRAY_LENGTH(machines); round++) {
        g_autoptr(GPtrArray) keep = g_ptr_array_new_with_free_func(g_free);
        struct tiny_function functions[FUNCTIONS + 1] = {0};
        for (size_t i = 0; i < FUNCTIONS; i++) {
            uint32_t near_extab = (uint32_t)-g_rand_int_range(random, 8, TINY_FUNCTION_BYTES) & INT32_MAX;
            functions[i] =
                (struct tiny_function){.name = "f",
                                       .code = random_literal(random, keep, i % 2 ? TINY_FUNCTION_BYTES : 32, 0xff),
                                       .cfi = i % 3 ? (struct literal){0} : random_literal(random, keep, 4, 0x17),
                                       .exidx = i % 4 ? 0x80000000 | g_rand_int(random) >> 7 : near_extab,
                                       .is_thumb = round % ARRAY_LENGTH(machines) == 3 && i % 4 < 2};
        }
        uint16_t machine = machines[round % ARRAY_LENGTH(machines)];
        AUTO(scene)
        scene = scene_create(machine,
                             (struct tiny_module){machine, functions, .has_symbols = round % 2, .first_is_entry = true,
                                                  .in_debug_frame = round % 3 == 0,
                                                  .extab = random_literal(random, keep, TINY_FUNCTION_BYTES, 0xff)});
        callers += walk_everywhere(scene, random);
    }
    assert_true(callers > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_walk_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
