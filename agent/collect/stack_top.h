/* Finds where a thread's frames end. The kernel's copy runs on past them, through the environment or into whatever is
 * mapped above, and reading that would be half of the work of scrubbing.
 *
 * A zeroed struct knows nothing yet. */
#pragma once

#include "agent/perf/records.h"

struct stack_top {
    uint64_t runtime_addr; /* above all of the thread's frames, and just above them unless it has switched stacks */
    uint8_t tries;
};

/* Each returns that address, or 0. The first suits any thread but a process's first, on the kernel that runs the agent.
 * The second suits the first, given a sample of it whose copy starts at `stack_addr`. */
uint64_t stack_top_of_thread(struct stack_top *top, uint32_t tid);
uint64_t stack_top_of_process(struct stack_top *top, const struct sample_record *sample, uint64_t stack_addr);

/* How many bytes at the start of the copy surely hold none of the environment; at most `size_bytes`. */
size_t stack_bytes_below_environment(const struct sample_record *sample, uint64_t stack_addr, size_t size_bytes);
