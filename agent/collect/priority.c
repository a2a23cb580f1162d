#include "agent/collect/priority.h"

#include <sched.h>
#include <sys/resource.h>

#include "common/clock.h"

enum {
    AGENT_NICENESS = -15,
    REVIEW_MS = 100,
    REAL_TIME_CPU_PERCENT = 25, /* at most */
};

/* The kernel kills a real-time task that runs past this limit without sleeping. Some desktops hand one down. */
static bool real_time_is_limited(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_RTTIME, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

void priority_init(struct priority *priority, bool may_be_real_time) {
    *priority = (struct priority){.may_be_real_time = may_be_real_time && sched_getscheduler(0) == SCHED_OTHER &&
                                                      !real_time_is_limited()};
    setpriority(PRIO_PROCESS, 0, AGENT_NICENESS);
}

static void set_real_time(struct priority *priority, bool is_real_time) {
    const struct sched_param level = {.sched_priority = is_real_time};
    if (is_real_time == priority->is_real_time)
        return;
    if (sched_setscheduler(0, is_real_time ? SCHED_FIFO : SCHED_OTHER, &level) == 0)
        priority->is_real_time = is_real_time;
    else
        priority->may_be_real_time = false;
}

void priority_review(struct priority *priority, uint64_t now_ns, uint64_t cpu_ns) {
    uint64_t span_ns = now_ns - priority->review_ns;
    if (!priority->may_be_real_time || span_ns < REVIEW_MS * NS_PER_MS)
        return;
    set_real_time(priority, cpu_ns - priority->review_cpu_ns <= span_ns / 100 * REAL_TIME_CPU_PERCENT);
    priority->review_ns = now_ns;
    priority->review_cpu_ns = cpu_ns;
}

void priority_leave_real_time(struct priority *priority) {
    set_real_time(priority, false);
    priority->may_be_real_time = false;
}
