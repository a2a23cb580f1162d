/* Temperatures: every thermal zone, and the CPU packages' own sensors. Other hwmon sensors are left alone, since
 * reading one can wake a disk or wait for a slow bus. Zeroed, nothing has been read. */
#pragma once

#include "agent/monitor/series.h"

struct sensor_series {
    bool has_searched;
    struct sensor *sensors;
    size_t count;
    size_t capacity;
};

void sensor_series_deinit(struct sensor_series *sensors);
void sensor_series_read(struct sensor_series *sensors, const char *root, struct series_table *table);
