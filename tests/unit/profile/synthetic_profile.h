/* Profiles written as text, for the tests of everything that reads one.
 *
 * A stack is its frames from the root, with '|' between them. A frame is [~]NAME[#LINE][@MODULE]: '~' marks it as
 * inlined, a line is in /src/NAME.c, and the module is "app" unless given. The name "?" is code without a symbol, and a
 * first frame of "..." makes the stack a cut one. */
#pragma once

#include <glib.h>

#include "host/profile/builder.h"

enum {
    SYNTHETIC_PERIOD_NS = 1000000,
    SYNTHETIC_CYCLES = 1, /* the second event */
    SYNTHETIC_CYCLES_PERIOD = 500,
};

/* Threads 0 to 2 are "app" (100), "worker" (101) and "sleeper" (102) of process "app" (100). Thread 3 is
 * "a-very-long-nam" (200), of a process of the same name. */
struct synthetic {
    struct profile_builder *builder;
    struct profile_run *run;
    GHashTable *modules;
    uint64_t now_ns; /* advances by one period with each timer sample */
    uint32_t counter_count;
};

/* A healthy run. Its elapsed and CPU time follow the samples. */
struct synthetic synthetic_begin(void);

uint32_t synthetic_stack(struct synthetic *synthetic, const char *stack);
void synthetic_add(struct synthetic *synthetic, const char *stack, unsigned count, uint32_t thread, uint16_t event);

/* Adds timer samples to the first thread. */
void synthetic_time(struct synthetic *synthetic, const char *stack, unsigned count);

struct profile *synthetic_finish(struct synthetic *synthetic);
