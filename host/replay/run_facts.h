/* What a recording says about the run as a whole: its target, settings, totals, notices and end. */
#pragma once

#include "host/replay/counter_facts.h"
#include "host/replay/repeat_facts.h"
#include "proto/record.pb-c.h"

/* Zeroed but for `builder`, nothing is known. */
struct run_facts {
    struct profile_builder *builder;

    uint16_t agent_machine;
    Hp__UnwindMode unwind;
    struct profile_event events[REPLAY_MAX_EVENTS];
    uint32_t event_count; /* 0 until sampling is set up */
    struct counter_facts counters;
    struct repeat_facts repeats;

    struct profile_notice notices[REPLAY_MAX_NOTICES];
    uint32_t notice_count;

    bool has_invocation;
    bool has_outcome;
    bool has_closing;
    const char *failure; /* the host's, or NULL */
};

void run_facts_add_host_record(struct run_facts *facts, const Hp__HostRecord *record);

/* Returns what is wrong with the record, or NULL. */
const char *run_facts_add_agent_record(struct run_facts *facts, const Hp__AgentRecord *record);

/* Completes the builder's run. `last_ns` is the latest time in any batch; `damage` is what stopped the reading early,
 * or NULL. */
void run_facts_finish(struct run_facts *facts, uint64_t last_ns, const char *damage);

/* After the builder has restarted: describes the run to it, as it was described in `finished`. */
void run_facts_carry_over(struct run_facts *facts, const struct profile *finished);
