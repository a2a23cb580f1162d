/* Opens a named event, in whichever of its forms the kernel and the PMU's driver accept. */
#pragma once

#include "agent/perf/event_name.h"
#include "agent/perf/features.h"

/* `attr` has everything but the event's type and config. Returns the descriptor, or -1 with errno set. */
int event_encoding_open(const struct kernel *kernel, const struct features *features,
                        const struct event_encoding *encoding, struct perf_event_attr attr, pid_t pid, int cpu,
                        int group_fd);
