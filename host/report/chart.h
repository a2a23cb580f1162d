/* A counter over time, for people to see as a small chart. */
#pragma once

#include <glib.h>

#include "host/report/quantity.h"

enum {
    CHART_MAX_POINTS = 240
};

enum chart_unit {
    CHART_COUNT,
    CHART_BYTES,
    CHART_HERTZ,
    CHART_CELSIUS,
    CHART_PERCENT,
    CHART_PER_SECOND,
    CHART_BYTES_PER_SECOND,
    CHART_CPUS,
};

struct chart {
    const char *name; /* borrowed */
    enum chart_unit unit;
    double minimum;
    double mean;
    double maximum;
    double from_s;
    double to_s;
    unsigned point_count;
    double points[CHART_MAX_POINTS]; /* equally far apart in time; NAN where it was not measured */
};

/* About three digits and the unit: 12.3 MB/s, 1.20 GHz, 45.1 k/s. */
struct quantity chart_quantity(enum chart_unit unit, double value);
