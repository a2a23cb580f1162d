#include "tests/unit/analysis/counted_profile.h"

enum {
    EVENT_COUNT = 6,
    LLC_MISSES = 5,
    MS = SYNTHETIC_PERIOD_NS,
};

static const struct profile_counter counters[EVENT_COUNT] = {
    {"cycles", .group = 1, .count_per_sample = 500000},
    {"instructions", .group = 1, .count_per_sample = 500000},
    {"L1-dcache-loads", .group = 2, .count_per_sample = 100000},
    {"L1-dcache-load-misses", .group = 2, .count_per_sample = 10000},
    {"dTLB-load-misses", .group = 3, .count_per_sample = 1000},
    {"LLC-load-misses", .group = 4, .count_per_sample = 1000},
};

static const struct phase {
    unsigned ms;
    uint32_t thread;
    const char *stack;
    uint64_t thousands[EVENT_COUNT];
} phases[] = {
    {600, 0, "main|solve|gather#5", {600000, 100000, 50000, 10000, 1000, 1000}},
    {360, 1, "main|solve|multiply#9", {360000, 720000, 100000, 1000, 0, 0}},
    {30, 0, "main|rare#3", {30000, 20000, 10000, 0, 100, 250}},
    {10, 0, "main|blip#4", {1000, 500, 0, 0, 0, 0}},
};

uint16_t counted_add_counter(struct synthetic *synthetic, struct profile_counter counter, unsigned coverage_percent) {
    counter.enabled_ns = counter.problem ? 0 : 100;
    counter.running_ns = coverage_percent;
    counter.event = PROFILE_NONE;
    if (counter.count_per_sample) {
        struct profile_event event = {counter.name, .total_count = counter.count, .is_counter = true,
                                      .counter = synthetic->counter_count};
        counter.event = profile_builder_add_event(synthetic->builder, &event);
    }
    synthetic->counter_count = profile_builder_add_counter(synthetic->builder, &counter) + 1;
    return (uint16_t)counter.event;
}

void counted_add_samples(struct synthetic *synthetic, struct profile_sample sample, const char *stack, uint64_t count) {
    sample.stack = synthetic_stack(synthetic, stack);
    sample.time_ns = synthetic->now_ns;
    for (uint64_t done = 0; done < count; done += sample.period)
        profile_builder_add_sample(synthetic->builder, &sample);
}

struct synthetic counted_begin(const char *analysis) {
    struct synthetic s = synthetic_begin();
    bool is_memory = g_str_equal(analysis, "memory");
    bool is_sampled = is_memory || g_str_equal(analysis, "general");
    s.run->analysis = analysis;
    s.run->machine = "riscv64";
    s.run->online_cpus = 1;
    struct profile_core_type type = {"generic", "cpu", "0", 1, 1, .vendor = ""};
    profile_builder_add_core_type(s.builder, &type);
    profile_builder_add_command_word(s.builder, "./app");

    uint16_t events[EVENT_COUNT];
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        struct profile_counter counter = counters[i];
        counter.count_per_sample *= is_sampled;
        for (size_t j = 0; j < ARRAY_LENGTH(phases); j++)
            counter.count += phases[j].thousands[i] * 1000;
        events[i] = counted_add_counter(&s, counter, 25);
    }
    counted_add_counter(&s, (struct profile_counter){"branch-misses", .group = 5}, 0);

    for (const struct phase *phase = phases; phase < phases + ARRAY_LENGTH(phases); phase++) {
        for (size_t i = 0; i < EVENT_COUNT && is_sampled; i++) {
            struct profile_sample sample = {
                .period = counters[i].count_per_sample, .thread = phase->thread, .event = events[i]};
            counted_add_samples(&s, sample, phase->stack, phase->thousands[i] * 1000);
        }
        struct profile_interval interval = {s.now_ns, s.now_ns + (uint64_t)phase->ms * MS,
                                            phase->thousands[LLC_MISSES] * 1000, LLC_MISSES};
        if (is_memory)
            profile_builder_add_interval(s.builder, &interval);
        synthetic_add(&s, phase->stack, phase->ms, phase->thread, PROFILE_TIMER_EVENT);
    }
    return s;
}
