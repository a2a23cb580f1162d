#include "agent/monitor/cpu_series.h"

#include <ctype.h>
#include <string.h>

#include "agent/proc/text_file.h"
#include "common/clock.h"
#include "common/memory.h"

enum {
    ASKED_CPUS = 4,
    WHOLE_SHARE = 10000,
};

/* The columns of a CPU's line in /proc/stat. Time in a guest is part of the first two. */
enum state {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STOLEN,
    STATE_COUNT
};

struct watched_cpu {
    uint64_t ticks[STATE_COUNT]; /* since boot */
    uint64_t busy_ticks;         /* in the span */
};

void cpu_series_deinit(struct cpu_series *cpus) {
    free(cpus->cpus);
    memset(cpus, 0, sizeof *cpus);
}

static uint64_t kernel_ticks(const uint64_t ticks[STATE_COUNT]) {
    return ticks[SYSTEM] + ticks[IRQ] + ticks[SOFTIRQ];
}

static uint64_t busy_ticks(const uint64_t ticks[STATE_COUNT]) {
    return ticks[USER] + ticks[NICE] + kernel_ticks(ticks);
}

static void set_share(struct series *series, uint64_t part, const uint64_t ticks[STATE_COUNT]) {
    uint64_t whole = busy_ticks(ticks) + ticks[IDLE] + ticks[IOWAIT] + ticks[STOLEN];
    if (whole)
        series_set(series, (part * WHOLE_SHARE + whole / 2) / whole);
}

static struct watched_cpu *watch_cpu(struct cpu_series *cpus, uint32_t number) {
    cpus->cpus = memory_reserve(cpus->cpus, &cpus->capacity, (size_t)number + 1, sizeof *cpus->cpus);
    for (; cpus->count <= number; cpus->count++)
        memset(&cpus->cpus[cpus->count], 0, sizeof *cpus->cpus);
    return &cpus->cpus[number];
}

/* The kernel's own sum jumps when a CPU goes offline or comes back, so the CPUs are added up here. */
static void read_cpu(struct cpu_series *cpus, char *columns, const struct cpu_mask *was_online,
                     uint64_t sum[STATE_COUNT], struct series_table *table) {
    unsigned long number = strtoul(columns, &columns, 10);
    if (number >= CPU_MASK_LIMIT)
        return;
    struct watched_cpu *cpu = watch_cpu(cpus, (uint32_t)number);
    cpu_mask_add(&cpus->online, (uint32_t)number);
    uint64_t grown[STATE_COUNT] = {0};
    for (int state = 0; state < STATE_COUNT; state++) {
        uint64_t ticks = strtoull(columns, &columns, 10);
        /* These are 64 bits wide everywhere, but idle time and iowait can step back. */
        if (cpu_mask_has(was_online, (uint32_t)number) && ticks > cpu->ticks[state])
            grown[state] = ticks - cpu->ticks[state];
        cpu->ticks[state] = ticks;
        sum[state] += grown[state];
    }
    cpu->busy_ticks = busy_ticks(grown);
    set_share(SERIES(table, SHARE_PER_10000, "cpu%lu.busy", number), cpu->busy_ticks, grown);
}

static void read_times(struct cpu_series *cpus, const char *root, struct series_table *table) {
    struct series *busy = SERIES(table, SHARE_PER_10000, "system.cpu");
    struct series *kernel = SERIES(table, SHARE_PER_10000, "system.cpu.kernel");
    struct series *iowait = SERIES(table, SHARE_PER_10000, "system.cpu.iowait");
    struct series *steal = SERIES(table, SHARE_PER_10000, "system.cpu.steal");
    struct series *run_queue = SERIES(table, LEVEL, "system.run_queue");
    struct series *switches = SERIES(table, AMOUNT, "system.context_switches");
    struct cpu_mask was_online = cpus->online;
    memset(&cpus->online, 0, sizeof cpus->online);
    uint64_t sum[STATE_COUNT] = {0};
    CLEANUP(line_reader_deinit) struct line_reader reader;
    line_reader_open(&reader, "%s/proc/stat", root);
    for (char *line; (line = line_reader_next(&reader));) {
        uint64_t number = 0;
        if (strncmp(line, "cpu", 3) == 0 && isdigit((unsigned char)line[3])) {
            read_cpu(cpus, line + 3, &was_online, sum, table);
        } else if (text_line_number(line, "ctxt ", &number)) {
            series_set_growth(switches, number);
        } else if (text_line_number(line, "procs_running ", &number)) {
            series_set(run_queue, number - (number > 0)); /* the agent is one of them */
            break;
        }
    }
    set_share(busy, busy_ticks(sum), sum);
    set_share(kernel, kernel_ticks(sum), sum);
    set_share(iowait, sum[IOWAIT], sum);
    set_share(steal, sum[STOLEN], sum);
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    cpus->busy.total_ns += busy_ticks(sum) * tick_ns;
    cpus->busy.system_ns += kernel_ticks(sum) * tick_ns;
}

/* 0 if unknown. */
static uint64_t frequency_khz(const char *root, uint32_t cpu) {
    long long khz = text_file_number(0, "%s/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq", root, cpu);
    return khz > 0 ? (uint64_t)khz : 0;
}

static void choose_busiest(const struct cpu_series *cpus, struct cpu_mask *chosen) {
    memset(chosen, 0, sizeof *chosen);
    for (int round = 0; round < ASKED_CPUS; round++) {
        uint32_t best = CPU_MASK_LIMIT;
        for (uint32_t cpu = 0; cpu < cpus->count; cpu++)
            if (cpu_mask_has(&cpus->online, cpu) && !cpu_mask_has(chosen, cpu) &&
                (best == CPU_MASK_LIMIT || cpus->cpus[cpu].busy_ticks > cpus->cpus[best].busy_ticks))
                best = cpu;
        if (best < CPU_MASK_LIMIT && (round == 0 || cpus->cpus[best].busy_ticks))
            cpu_mask_add(chosen, best);
    }
}

/* The mean is weighted by busy time: the frequency of an idle CPU says nothing about the speed of the work. */
static void read_frequencies(const struct cpu_series *cpus, const char *root, bool each, struct series *mean,
                             struct series_table *table) {
    struct cpu_mask asked = cpus->online;
    if (!each)
        choose_busiest(cpus, &asked);
    double sum_khz = 0;
    double weight_sum = 0;
    for (uint32_t cpu = 0; cpu < cpus->count; cpu++) {
        uint64_t khz = cpu_mask_has(&asked, cpu) ? frequency_khz(root, cpu) : 0;
        if (!khz)
            continue;
        if (each)
            series_set(SERIES(table, LEVEL_KHZ, "cpu%u.frequency", cpu), khz);
        double weight = cpus->cpus[cpu].busy_ticks ? (double)cpus->cpus[cpu].busy_ticks : 1e-6;
        sum_khz += weight * (double)khz;
        weight_sum += weight;
    }
    if (weight_sum > 0)
        series_set(mean, (uint64_t)(sum_khz / weight_sum + 0.5));
}

void cpu_series_read(struct cpu_series *cpus, const char *root, bool each_frequency, struct series_table *table) {
    read_times(cpus, root, table);
    struct series *frequency = SERIES(table, LEVEL_KHZ, "system.frequency");
    if (cpus->has_cpufreq)
        read_frequencies(cpus, root, each_frequency, frequency, table);
    if (cpus->has_looked_for_cpufreq)
        return;
    /* The first reading is only a baseline. It does not ask for a frequency, which some kernels take 10 ms to give. */
    cpus->has_looked_for_cpufreq = true;
    for (uint32_t cpu = 0; cpu < cpus->count && !cpus->has_cpufreq; cpu++) {
        AUTO_FREE char *folder = memory_printf("%s/sys/devices/system/cpu/cpu%u/cpufreq", root, cpu);
        cpus->has_cpufreq = access(folder, F_OK) == 0;
    }
    if (!cpus->has_cpufreq)
        series_explain(frequency, "the target has no cpufreq driver, like most virtual machines", NULL);
}
