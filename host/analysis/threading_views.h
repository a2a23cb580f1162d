/* The views of CPU usage, thread states and waits, for the list in views.c. */
#pragma once

#include "host/analysis/selection.h"
#include "host/report/table.h"

void view_usage(const struct selection *selection, struct table *table);
void view_usage_cpus(const struct selection *selection, struct table *table);
void view_usage_functions(const struct selection *selection, struct table *table);
void view_concurrency(const struct selection *selection, struct table *table);
void view_states(const struct selection *selection, struct table *table);
void view_waits(const struct selection *selection, struct table *table);
void view_wait_objects(const struct selection *selection, struct table *table);
void view_wait_stacks(const struct selection *selection, struct table *table);

/* idle_s, poor_s, ok_s and ideal_s, in the order of `enum usage_state`. */
void usage_add_state_columns(struct table *table, bool shows_in_text);

/* For a table of threads' time: says which filters hold, and what the recording's switches leave unknown. */
void threading_describe_table(const struct selection *selection, struct table *table);
