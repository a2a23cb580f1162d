#include "agent/perf/event_open.h"

#include <errno.h>

int event_encoding_open(const struct kernel *kernel, const struct features *features,
                        const struct event_encoding *encoding, struct perf_event_attr attr, pid_t pid, int cpu,
                        int group_fd) {
    attr.type = encoding->type;
    attr.config1 = encoding->config[1];
    attr.config2 = encoding->config[2];
    int cause = 0;
    /* A kernel too old to be told a generic event's PMU picks it by the CPU. Some drivers insist on exclude_guest,
     * and others refuse it. */
    for (int name_pmu = encoding->generic_pmu_type != 0; name_pmu >= 0; name_pmu--)
        for (int exclude_guest = features->exclude_guest && attr.type != PERF_TYPE_SOFTWARE; exclude_guest >= 0;
             exclude_guest--) {
            uint64_t pmu_bits = name_pmu ? (uint64_t)encoding->generic_pmu_type << KERNEL_PMU_TYPE_SHIFT : 0;
            attr.config = encoding->config[0] | pmu_bits;
            attr.exclude_guest = exclude_guest;
            int fd = kernel->open_event(&attr, pid, cpu, group_fd);
            if (fd >= 0 || (errno != EINVAL && errno != ENOENT && errno != EOPNOTSUPP))
                return fd;
            if (cause != EOPNOTSUPP) /* which says the most: the event exists, but cannot sample */
                cause = errno;
        }
    errno = cause;
    return -1;
}
