/* Runs instructions on symbolic values along the paths of a function, to learn the shape of its frame.
 *
 * Every value is in terms of the registers and the stack as they were where the trace began. Calls are stepped over.
 * Each instruction is visited once, by paths with few calls first, and a trace ends after a fixed number of them. */
#pragma once

#include "host/unwind/code.h"
#include "host/unwind/functions.h"

enum {
    TRACE_REGISTERS = 33,
    TRACE_MAX_SAVES = 48,
};

enum symbolic_kind {
    SYMBOLIC_UNKNOWN,
    SYMBOLIC_CONSTANT, /* amount */
    SYMBOLIC_SUM,      /* base + amount */
    SYMBOLIC_LOADED,   /* the word at base + amount */
};

struct symbolic {
    uint8_t kind;
    uint8_t base;
    int32_t amount;
};

static inline bool symbolic_is_original(struct symbolic value, unsigned reg) {
    return value.kind == SYMBOLIC_SUM && value.base == reg && value.amount == 0;
}

/* A preserved register that the path has put on the stack. */
struct trace_save {
    int32_t sp_offset;
    struct symbolic value;
};

struct trace_path {
    uint64_t elf_addr;
    struct symbolic registers[TRACE_REGISTERS];
    struct trace_save saves[TRACE_MAX_SAVES];
    unsigned save_count;
    struct symbolic call_sp; /* the highest stack pointer at any call */
    bool just_popped;        /* the latest change of the stack pointer raised it, and no branch came since */

    uint8_t conditional_left; /* of a Thumb IT block */
    enum {
        CONDITION_OPEN,
        CONDITION_HOLDS,
        CONDITION_FAILS
    } condition;
};

struct trace_goal {
    /* Either may be NULL. They return true to end the trace. The second is for an instruction that leaves the function,
     * after its effects. */
    bool (*on_arrival)(void *context, const struct trace_path *path);
    bool (*on_exit)(void *context, const struct trace_path *path, const struct instruction *instruction);
    void *context;

    const struct function_symbol *function; /* no path runs off its end; may be NULL */
};

/* Returns whether the goal ended it. */
bool trace_run(const struct code *code, uint64_t elf_addr, bool after_call, const struct trace_goal *goal);
