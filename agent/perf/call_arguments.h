/* What a blocked thread waits for, as far as the arguments of its system call say.
 *
 * Only a futex's address and a number that is small enough for a descriptor are let through. Anything else could be the
 * program's data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call_arguments {
    bool has_first;      /* false outside a system call, or where the kernel has overwritten it */
    bool is_overwritten; /* /proc still has it */
    bool is_futex;
    uint64_t first;
    uint32_t awaited_tid; /* nonzero if the call has the form of a wait for that thread to end */
};

/* `regs` is indexed by the kernel's PERF_REG_* numbers on the agent's architecture. */
struct call_arguments call_arguments_from_registers(uint16_t elf_machine, uint8_t word_bytes, const uint64_t *regs);

/* A line of /proc/PID/task/TID/syscall. */
struct blocked_call {
    struct call_arguments arguments;
    uint64_t sp;
    uint64_t pc;
};

/* False if the thread is running, or has no user space. */
bool blocked_call_parse(const char *line, struct blocked_call *call);
