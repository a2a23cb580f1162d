#include "agent/collect/counter_pacing.h"

enum {
    MAX_SAMPLES_PER_TICK = 4, /* of the timer */
    TICKS_TO_JUDGE_BY = 16,
    MAX_DOUBLINGS = 5,
};

static void double_period(const struct kernel *kernel, struct counter *counter) {
    uint64_t period = counter->event->period << ++counter->pacing.doublings | 1;
    const struct counter_grid *grid = &counter->grid;
    for (size_t i = 0; i < grid->rows * grid->columns; i++)
        if (grid->fds[i] >= 0)
            kernel->control_event(grid->fds[i], PERF_EVENT_IOC_PERIOD, (long)&period);
}

void counter_pacing_adjust(struct counter_set *set, const struct intake *intake) {
    uint64_t ticks = intake->event_samples[0];
    for (struct counter *counter = set->counters; counter < set->counters + set->count; counter++) {
        if (!counter->sample_event || !counter->event->period || counter->pacing.doublings == MAX_DOUBLINGS)
            continue;
        struct counter_pacing *last = &counter->pacing;
        uint64_t samples = intake->event_samples[counter->sample_event];
        uint64_t throttles = intake->event_throttles[counter->sample_event];
        /* A kernel that has run out of patience throttles the rarest event too, which slowing would only blind. */
        uint64_t allowed_per_tick = throttles > last->throttles ? 1 : MAX_SAMPLES_PER_TICK;
        if (samples - last->samples > allowed_per_tick * (ticks - last->ticks + TICKS_TO_JUDGE_BY))
            double_period(set->plan->kernel, counter);
        *last = (struct counter_pacing){last->doublings, ticks, samples, throttles};
    }
}
