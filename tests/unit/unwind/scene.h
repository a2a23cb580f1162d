/* A process with one tiny module, some JIT code and a module that the host lacks, and samples with literal stacks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <glib.h>

#include "host/unwind/unwinder.h"
#include "tests/unit/unwind/tiny_module.h"

enum {
    SCENE_LOAD_BIAS = 0x400000,
    SCENE_JIT = 0x600000,
    SCENE_MISSING = 0x700000,
    SCENE_SP = 0x7f000000,
};

/* In function N: an instruction, and the address that its call returns to. */
#define IN(index) (SCENE_LOAD_BIAS + tiny_addr(index))
#define BACK(index) (IN(index) + TINY_RETURN_OFFSET)

/* The address of a word of the stack. */
#define SLOT(index) (SCENE_SP + UINT64_C(8) * (index))
#define SLOT32(index) (SCENE_SP + UINT64_C(4) * (index))

struct numbers {
    const uint64_t *at;
    size_t count;
};

#define NUMBERS(...)                                                                                                   \
    { (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t) }

struct literal_sample {
    uint64_t pc;
    uint64_t sp;                      /* SCENE_SP if 0 */
    uint64_t regs[SNAPSHOT_MAX_REGS]; /* by the kernel's numbers */
    uint64_t unsampled;               /* a mask of them */
    struct numbers stack;             /* the whole copy, from the stack pointer up */
    struct numbers chain;             /* the kernel's, after the program counter */
    bool without_registers;
    bool shortened;
};

struct scene {
    struct tiny_module module;
    struct unwind_process process; /* asks for a copy of 32 KB, unless the test changes that */
    struct unwind_trail trail;

    struct unwinder *unwinder;
    struct object *object;
    struct unwind_tables *tables;
    uint64_t text_offset;
    struct stack_history *history;
    GString *text;
};

struct scene *scene_create(uint16_t agent_machine, struct tiny_module module);
void scene_destroy(struct scene *scene);
DEFINE_AUTO(scene)

/* Sends the sample through the stack codec as the thread's next, and returns its stack as "leaf caller: root". */
const char *scene_walk(struct scene *scene, const struct literal_sample *sample);

#define assert_walk(scene, expected, ...)                                                                              \
    assert_string_equal(scene_walk(scene, &(struct literal_sample){__VA_ARGS__}), expected)
