#include "host/report/chart.h"

#include <math.h>

#include "common/memory.h"

struct quantity chart_quantity(enum chart_unit unit, double value) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    static const char *const symbols[] = {
        [CHART_COUNT] = "",       [CHART_BYTES] = "B",   [CHART_HERTZ] = "Hz",
        [CHART_CELSIUS] = "C",    [CHART_CPUS] = "CPUs", [CHART_BYTES_PER_SECOND] = "B/s",
        [CHART_PER_SECOND] = "/s"};
    if (!isfinite(value))
        return (struct quantity){"-"};
    if (unit == CHART_PERCENT)
        return quantity_percent(value);
    if (unit == CHART_COUNT && value == floor(value) && value < 1e15)
        return quantity_count((uint64_t)value);
    size_t prefix = 0;
    for (; unit != CHART_COUNT && value >= 999.5 && prefix + 1 < ARRAY_LENGTH(prefixes); prefix++)
        value /= 1000;
    if (unit == CHART_CPUS && value < 0.005)
        value = 0;
    struct quantity quantity;
    g_snprintf(quantity.text, sizeof quantity.text, "%s%s%s%s", quantity_measure((struct measure){.value = value}).text,
               unit == CHART_COUNT || unit == CHART_PER_SECOND ? "" : " ", prefixes[prefix], symbols[unit]);
    return quantity;
}
