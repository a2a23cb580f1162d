/* The calls that instrumented functions reported: rows of `struct profile`.
 *
 * Counts are exact. Times are elapsed time, so they include waiting, the hooks, and any callee that is not
 * instrumented. They cover the whole run and have no place on its timeline. */
#pragma once

#include <stdint.h>

/* A node of a thread's tree of call paths. A parent's index is lower than its children's, and siblings may be of the
 * same function. A function that calls itself has one child for that, which stands for all the deeper levels too. */
struct profile_call_path {
    uint32_t parent; /* PROFILE_NONE at a root */
    uint32_t function;
    uint32_t thread;
    uint64_t calls; /* 0 for a call that a forked process inherited */
    uint64_t self_ns;
    uint64_t cut_ns; /* below it, in cut calls */
};

/* Calls that were past the limits of the tree, and are known by their caller alone. */
struct profile_cut_call {
    uint32_t caller; /* PROFILE_NONE if it is not instrumented */
    uint32_t function;
    uint32_t thread;
    uint64_t calls;
    uint64_t self_ns;
    uint64_t total_ns; /* of those that returned, and were not inside another call of `function` */
};

struct profile_call_facts {
    double hook_cost_ns; /* what instrumentation added to each call, on average; 0 if unknown */
    uint64_t lost_calls; /* that no row counts */
};
