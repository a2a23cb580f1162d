/* The views: each turns a selection into one table. To add one, write its function and list it in views.c. */
#pragma once

#include <stddef.h>

#include "host/analysis/selection.h"
#include "host/report/table.h"

struct view {
    const char *name;
    const char *purpose; /* for --help */
    void (*write)(const struct selection *selection, struct table *table);
    struct pruning for_people; /* what text shows unless the user says otherwise */
};

/* The first is the summary. */
extern const struct view views[];
extern const size_t view_count;

/* The table behind --format=folded, which users do not name as a view. */
extern const struct view folded_view;

/* Fails if the recording lacks what the view is about, or if the view cannot honour a filter. */
MUST_USE struct error *view_check(const struct view *view, const struct selection *selection);

/* Whether a filter that no sample passes leaves the view with nothing to show. */
bool view_needs_samples(const struct view *view);

/* The `functions` view with --group-by. */
extern const struct view classes_view;
extern const struct view files_view;

/* Writes the view's table to `sink`, and finishes the sink. */
void view_write(const struct view *view, const struct selection *selection, struct pruning pruning,
                struct table_sink *sink);

void view_summary(const struct selection *selection, struct table *table);
void view_functions(const struct selection *selection, struct table *table);
void view_bottom_up(const struct selection *selection, struct table *table);
void view_top_down(const struct selection *selection, struct table *table);
void view_critical_path(const struct selection *selection, struct table *table);
void view_stacks(const struct selection *selection, struct table *table);
void view_folded(const struct selection *selection, struct table *table);
void view_calls(const struct selection *selection, struct table *table);
void view_call_edges(const struct selection *selection, struct table *table);
void view_call_tree(const struct selection *selection, struct table *table);
void view_critical_calls(const struct selection *selection, struct table *table);
void view_lines(const struct selection *selection, struct table *table);
void view_source(const struct selection *selection, struct table *table);
void view_asm(const struct selection *selection, struct table *table);
void view_classes(const struct selection *selection, struct table *table);
void view_files(const struct selection *selection, struct table *table);
void view_events(const struct selection *selection, struct table *table);
void view_metrics(const struct selection *selection, struct table *table);
void view_issues(const struct selection *selection, struct table *table);
void view_counters(const struct selection *selection, struct table *table);
void view_uncore(const struct selection *selection, struct table *table);
void view_bandwidth(const struct selection *selection, struct table *table);
void view_traffic(const struct selection *selection, struct table *table);
void view_runs(const struct selection *selection, struct table *table);
void view_tasks(const struct selection *selection, struct table *table);
void view_task_threads(const struct selection *selection, struct table *table);
void view_task_timeline(const struct selection *selection, struct table *table);
void view_task_instances(const struct selection *selection, struct table *table);
void view_frames(const struct selection *selection, struct table *table);
void view_modules(const struct selection *selection, struct table *table);
void view_processes(const struct selection *selection, struct table *table);
void view_threads(const struct selection *selection, struct table *table);
void view_usage(const struct selection *selection, struct table *table);
void view_usage_cpus(const struct selection *selection, struct table *table);
void view_usage_functions(const struct selection *selection, struct table *table);
void view_concurrency(const struct selection *selection, struct table *table);
void view_states(const struct selection *selection, struct table *table);
void view_waits(const struct selection *selection, struct table *table);
void view_wait_objects(const struct selection *selection, struct table *table);
void view_wait_stacks(const struct selection *selection, struct table *table);

/* Such a view needs the selection's `code`. */
static inline bool view_shows_code(const struct view *view) {
    return view->write == view_source || view->write == view_asm;
}
