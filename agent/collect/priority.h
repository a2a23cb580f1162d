/* Gets the agent a CPU soon after it wakes, since the rings fill meanwhile.
 *
 * Niceness alone does not: among 64 busy threads, the fair scheduler keeps even the least nice task waiting for 200 ms.
 * So the agent takes the lowest real-time priority, but only while it needs little of a CPU, lest it starve the target.
 * All this takes privilege, and without that nothing changes. Children inherit it, so fork them first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct priority {
    bool may_be_real_time;
    bool is_real_time;
    uint64_t review_ns;     /* the time of the latest review, or 0 */
    uint64_t review_cpu_ns; /* the agent's CPU time then */
};

/* Lowers the niceness. A scheduling policy that the user chose is left alone. */
void priority_init(struct priority *priority, bool may_be_real_time);

/* Chooses the policy from the CPU time used since the last review. Call it whenever the rings are drained. */
void priority_review(struct priority *priority, uint64_t now_ns, uint64_t cpu_ns);

/* For good, before work that is long and not urgent. */
void priority_leave_real_time(struct priority *priority);
