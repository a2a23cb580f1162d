/* Fits events into sets that the counters can hold. Private to host/metric. */
#pragma once

#include <glib.h>

#include "host/metric/plan.h"

/* `wishes` are arrays of the events that one formula reads. Appends sets to `sets` until each event is in one, and the
 * core events of each wish share one wherever they fit and may be repeated. */
void packing_fill_sets(const struct metric_table *table, GPtrArray *wishes, GArray *sets);

bool packing_set_has(const struct metric_event_set *set, const struct metric_event *event);
bool packing_any_set_has(const GArray *sets, const struct metric_event *event);
