/* The names of the metric groups, and which metrics an analysis is about. */
#pragma once

#include "host/metric/table.h"

/* In the order of the groups' bits, then NULL. */
extern const char *const metric_group_names[];

const char *metric_group_name(enum metric_group group);

/* Adds the groups of a list such as "l1, TLB" to `*groups`. */
MUST_USE struct error *metric_groups_parse(const char *list, unsigned *groups);

/* Whether a run of `analysis` ("hotspots", "snapshot", "general", "memory") collects the metric. `groups` is what
 * --groups chose, or 0 for the analysis's own choice. The basic group comes with every choice. */
bool metric_is_wanted(const struct metric *metric, const char *analysis, unsigned groups);
