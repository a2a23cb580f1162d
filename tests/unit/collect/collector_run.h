/* A collector on the simulated kernel, and what it has sent as lines of text. There is one at a time. */
#pragma once

#include <glib.h>

#include "agent/collect/collector.h"
#include "tests/unit/perf/simulated_kernel.h"

enum {
    RUN_PID = 100
};

struct collector_run {
    const struct kernel *kernel;
    Hp__CollectOptions options;
    struct outbox outbox;
    struct collector *collector;

    /* After run_finish */
    GString *transcript;
    Hp__Collection collection; /* without its events */
    Hp__Totals totals;         /* without its counts */
    uint64_t last_sample_ns;
};

/* Boots the machine. The test may then change the options and add files. */
struct collector_run *run_prepare(const struct simulated_machine *machine);

/* Starts on process RUN_PID. */
MUST_USE struct error *run_try_start(enum collector_scope scope);
void run_start(enum collector_scope scope);

void run_poll(void);

/* Pretends that the link is this far behind. */
void run_set_backlog(size_t size_bytes);

void run_finish(void);

/* A cmocka teardown. */
int run_end(void **state);

/* The number of times that `text` occurs in the transcript. */
unsigned run_count(const char *text);

#define assert_sent(text) run_assert_sent(text, __FILE__, __LINE__)
void run_assert_sent(const char *text, const char *file, int line);

/* Adds a thread of process RUN_PID to /proc, with `maps` for its mappings. */
void run_add_thread(uint32_t tid, const char *maps);
