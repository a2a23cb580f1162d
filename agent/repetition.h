/* The runs of --repeat: marks where each ends in the recording, and starts the next. */
#pragma once

#include "agent/collect/collector.h"
#include "agent/program.h"

/* Zeroed, the program runs once and nothing is marked. */
struct repetition {
    uint32_t planned_runs;
    uint32_t ended_runs;
    bool is_all_sampled; /* so that wait4 and the samples cover the same time */
    uint64_t user_ns;    /* the program's, at the last run's end */
    uint64_t system_ns;
};

/* After the program has ended without being stopped. It is no longer `ended` if another run has started. */
MUST_USE struct error *repetition_advance(struct repetition *repetition, struct program *program,
                                          struct collector *collector, struct outbox *outbox);
