#include "host/analysis/views.h"

#include "host/analysis/call_graph.h"
#include "host/analysis/counters.h"

const struct view views[] = {
    {"summary", "the run on one screen, and how far to trust it", view_summary, {0}},
    {"functions", "self and total time of each function", view_functions, {.max_rows = 40}},
    {"bottom-up",
     "hot functions, each with its callers",
     view_bottom_up,
     {.max_rows = 100, .min_percent = 0.5, .max_depth = 5}},
    {"top-down", "the call tree, from the roots", view_top_down, {.min_percent = 1}},
    {"stacks", "distinct stacks; with --function, the ways to it", view_stacks, {.max_rows = 10}},
    {"critical-path", "the heaviest callee at each step", view_critical_path, {.min_percent = 1}},
    {"calls", "exact calls and time of each instrumented function", view_calls, {.max_rows = 40}},
    {"call-edges", "who called whom, and how often", view_call_edges, {.max_rows = 60}},
    {"call-tree", "the instrumented calls, from the roots", view_call_tree, {.min_percent = 1}},
    {"lines", "time on each source line", view_lines, {.max_rows = 40}},
    {"source", "the source of a --function, with time on each line", view_source, {.max_rows = 200}},
    {"asm", "the instructions of a --function, with time on each", view_asm, {.max_rows = 300}},
    {"events", "each function's count of each event", view_events, {.max_rows = 60}},
    {"metrics", "hardware metrics of the run and of each function", view_metrics, {.min_percent = METRIC_HOT_PERCENT}},
    {"issues", "only the flagged metrics, with what to try", view_issues, {0}},
    {"bandwidth", "memory traffic over time", view_bandwidth, {0}},
    {"traffic", "the functions that caused the memory traffic", view_traffic, {.max_rows = 40}},
    {"counters", "CPU, memory, I/O and more over time, with charts", view_counters, {.max_rows = 70}},
    {"uncore", "counts of the events outside the cores", view_uncore, {0}},
    {"runs", "elapsed and CPU time of each run of --repeat", view_runs, {0}},
    {"tasks", "count and lengths of the tasks that the program marked", view_tasks, {.max_rows = 30}},
    {"task-threads", "the same, for each thread", view_task_threads, {.max_rows = 60}},
    {"task-timeline", "tasks and frames over time", view_task_timeline, {.max_rows = 120}},
    {"task-instances", "each task and frame, the longest first", view_task_instances, {.max_rows = 20}},
    {"frames", "rate and lengths of the frames that the program marked", view_frames, {.max_rows = 30}},
    {"modules", "time in each binary, and the state of its symbols", view_modules, {.max_rows = 100}},
    {"processes", "time in each process", view_processes, {.max_rows = 100}},
    {"threads", "running, blocked and preempted time of each thread", view_threads, {.max_rows = 300}},
    {"states", "each thread's running, preempted and blocked intervals", view_states, {.max_rows = 60}},
    {"usage", "elapsed time by how well the CPUs were used", view_usage, {0}},
    {"usage-cpus", "elapsed time by the number of busy CPUs", view_usage_cpus, {0}},
    {"usage-functions", "each function's time by CPU usage, and its spin time", view_usage_functions, {.max_rows = 40}},
    {"concurrency", "elapsed time by threads that ran or were ready to", view_concurrency, {.max_rows = 300}},
    {"waits", "time blocked, by function and object", view_waits, {.max_rows = 40}},
    {"wait-objects", "time blocked on each lock, descriptor or timer", view_wait_objects, {.max_rows = 40}},
    {"wait-stacks", "time blocked, by stack", view_wait_stacks, {.max_rows = 10}},
};

const size_t view_count = ARRAY_LENGTH(views);

const struct view classes_view = {"functions", NULL, view_classes, {.max_rows = 40}};
const struct view files_view = {"functions", NULL, view_files, {.max_rows = 40}};
const struct view folded_view = {.name = "folded", .write = view_folded};

struct error *view_check(const struct view *view, const struct selection *selection) {
    if (view->write == view_calls || view->write == view_call_edges || view->write == view_call_tree)
        return call_graph_check(selection);
    bool is_of_whole_program = view->write == view_counters || view->write == view_bandwidth ||
                               view->write == view_uncore || view->write == view_runs;
    if (selection->tasks && is_of_whole_program)
        return error_advise(
            error_new("--task cannot apply to the %s view, whose figures belong to no thread", view->name),
            "find when the task ran with --view=task-instances, and choose that stretch with --time");
    if (counters_are_all(selection->profile) && view->write != view_summary && view->write != view_counters &&
        view != &folded_view)
        return error_advise(
            error_new("--analysis=monitor takes no samples, so this recording has no %s view", view->name),
            "see --view=counters; or record without --analysis, and with --interval for the counters");
    return NULL;
}

bool view_needs_samples(const struct view *view) {
    static const char *const others[] = {"counters", "states",       "usage",       "usage-cpus", "concurrency",
                                         "waits",    "wait-objects", "wait-stacks", NULL};
    return !g_strv_contains(others, view->name);
}

void view_write(const struct view *view, const struct selection *selection, struct pruning pruning,
                struct table_sink *sink) {
    AUTO(table) table = table_create(view->name, pruning, sink);
    table->scope = selection_describe(selection);
    view->write(selection, table);
}
