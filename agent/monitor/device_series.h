/* Disk and network I/O, summed over real devices. Partitions, RAID sets, bridges and tunnels pass on bytes that a real
 * device counts too, so they are left out. Each device has its own totals, as it can wrap, reset, come and go by
 * itself.
 *
 * Zeroed, nothing has been read. */
#pragma once

#include "agent/monitor/series.h"

struct device_list {
    struct device *devices; /* in the kernel's order */
    size_t count;
};

struct device_series {
    struct device_list disks;
    struct device_list interfaces;
};

void device_series_deinit(struct device_series *devices);
void device_series_read(struct device_series *devices, const char *root, struct series_table *table);
