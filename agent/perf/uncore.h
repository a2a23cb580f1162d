/* Events of the PMUs outside the cores, such as memory controllers. A machine has many units of each, named PMU_0,
 * PMU_1 and so on, and each unit is opened on one CPU of every socket. */
#pragma once

#include "agent/perf/pmu.h"

struct uncore_unit {
    uint32_t type;
    uint32_t cpu;
    uint64_t config[3];
};

struct uncore_event {
    char *pmu_name; /* without a number */
    struct uncore_unit *units;
    size_t unit_count;
    double scale; /* by sysfs, a count is this many of `unit_name`; else 0 */
    char *unit_name;
};

/* `spelling` is PMU/TERMS/. Call uncore_event_deinit even if it fails. */
MUST_USE struct error *uncore_event_init(struct uncore_event *event, const struct pmu_list *pmus, const char *spelling);
void uncore_event_deinit(struct uncore_event *event);

/* The CPUs to open the PMU's events on. Returns false if it is not one that has to be opened on particular CPUs. */
bool uncore_pmu_cpus(const struct pmu *pmu, struct cpu_mask *cpus);
