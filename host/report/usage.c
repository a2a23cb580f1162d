#include "host/report/usage.h"

struct usage *usage_create(uint32_t target_cpus) {
    struct usage *usage = g_new0(struct usage, 1);
    usage->target_cpus = target_cpus;
    usage->busy.level_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    usage->concurrency.level_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    return usage;
}

void usage_destroy(struct usage *usage) {
    g_array_unref(usage->busy.level_ns);
    g_array_unref(usage->concurrency.level_ns);
    g_free(usage);
}

const char *usage_state_name(enum usage_state state) {
    static const char *const names[CONCURRENCY_STATE_COUNT] = {"idle", "poor", "ok", "ideal", "over"};
    return names[state];
}

enum usage_state usage_state_of(double busy_cpus, uint32_t target_cpus) {
    if (busy_cpus < USAGE_MIN_BUSY_CPUS)
        return USAGE_IDLE;
    if (busy_cpus * 100 <= USAGE_MAX_POOR_PERCENT * target_cpus)
        return USAGE_POOR;
    return busy_cpus * 100 <= USAGE_MAX_OK_PERCENT * target_cpus ? USAGE_OK : USAGE_IDEAL;
}

enum usage_state concurrency_state_of(double runnable_threads, uint32_t target_cpus) {
    return runnable_threads * 100 > USAGE_MAX_IDEAL_PERCENT * target_cpus
               ? USAGE_OVER
               : usage_state_of(runnable_threads, target_cpus);
}
