/* The series of the program: a process and all that descends from it. */
#pragma once

#include "agent/monitor/family.h"
#include "agent/monitor/series.h"

struct program_series {
    struct family family;
    bool has_baseline;
    uint32_t last_pid;
    struct amounts of_agent;         /* what it has reaped */
    uint64_t unreaped[AMOUNT_COUNT]; /* counted already for members that ended in the previous span */
    uint64_t cpu_ns;                 /* since the first reading */
};

/* As family_init. */
void program_series_init(struct program_series *program, const char *root, uint32_t pid, bool is_child);
void program_series_deinit(struct program_series *program);

/* `last_pid` is the id that the kernel last gave a task, or 0. `in_full` adds I/O, and what takes a read per thread. */
void program_series_read(struct program_series *program, uint32_t last_pid, bool in_full, struct series_table *table);
