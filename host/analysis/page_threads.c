/* The page's threads, and what each was doing over time.
 *
 * A thread's life is a run of adjoining spans. Each is one state, unless there are too many switches for a page. Then
 * states that are shorter than a grain are merged, and their span holds the time spent in each. */
#include "host/analysis/page.h"
#include "host/analysis/thread_activity.h"

enum {
    MAX_SPANS = 150000
};

struct span {
    uint32_t thread;
    uint32_t switches; /* off the CPU, at its start or inside it */
    uint64_t state_ns[THREAD_OFF_CPU + 1];
};

struct thread_walk {
    struct span span; /* the one that is still growing */
    uint64_t length_ns;
    uint64_t since_ns;
    enum thread_state state;
    bool has_switched;
};

static void end_span(struct thread_walk *walk, GArray *spans) {
    if (walk->length_ns || walk->span.switches)
        g_array_append_val(spans, walk->span);
    walk->span = (struct span){.thread = walk->span.thread};
    walk->length_ns = 0;
}

static void end_state(struct thread_walk *walk, uint64_t time_ns, uint64_t grain_ns, GArray *spans) {
    uint64_t length_ns = MAX(time_ns, walk->since_ns) - walk->since_ns;
    if (length_ns >= grain_ns)
        end_span(walk, spans);
    walk->span.state_ns[walk->state] += length_ns;
    walk->span.switches += walk->has_switched && walk->state != THREAD_RUNNING;
    walk->length_ns += length_ns;
    walk->since_ns += length_ns;
    if (walk->length_ns >= grain_ns)
        end_span(walk, spans);
}

static int compare_threads(const void *left, const void *right) {
    uint32_t a = ((const struct span *)left)->thread;
    uint32_t b = ((const struct span *)right)->thread;
    return (a > b) - (a < b);
}

static GArray *find_spans(const struct selection *selection, const struct thread_activity *activities,
                          uint64_t grain_ns) {
    const struct profile *profile = selection->profile;
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct span));
    g_autofree struct thread_walk *walks = g_new0(struct thread_walk, (size_t)profile->threads.count + 1);
    for (uint32_t i = 0; i < profile->threads.count; i++)
        walks[i] = (struct thread_walk){.span.thread = i, .since_ns = profile->threads.at[i].start_ns};
    for (uint32_t i = 0; i < profile->switches.count; i++) {
        const struct profile_switch *change = &profile->switches.at[i];
        struct thread_walk *walk = &walks[change->thread];
        if (!selection->threads[change->thread] || !activities[change->thread].is_known)
            continue;
        if (!walk->has_switched)
            walk->state = change->state == THREAD_RUNNING ? THREAD_OFF_CPU : THREAD_RUNNING;
        end_state(walk, change->time_ns, grain_ns, spans);
        walk->state = change->state;
        walk->has_switched = true;
    }
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        if (!selection->threads[i] || !activities[i].is_known)
            continue;
        end_state(&walks[i], profile->threads.at[i].end_ns, grain_ns, spans);
        end_span(&walks[i], spans);
    }
    return spans;
}

static void add_spans(const struct page_data *page, const struct thread_activity *activities) {
    const struct profile *profile = page->selection->profile;
    uint64_t grain_ns = profile->switches.count > MAX_SPANS ? 10 * PAGE_NS_PER_TICK : 0;
    g_autoptr(GArray) spans = find_spans(page->selection, activities, grain_ns);
    while (grain_ns && grain_ns <= profile->run.elapsed_ns && spans->len > MAX_SPANS + profile->threads.count) {
        grain_ns *= CLAMP(spans->len / MAX_SPANS, 2, 1000);
        g_array_unref(spans);
        spans = find_spans(page->selection, activities, grain_ns);
    }
    g_array_sort(spans, compare_threads);

    AUTO(table) table = bundle_table(page->bundle, "thread_spans");
    TABLE_ADD_KEYS(table, COLUMN_COUNT, "thread", "switches", "running_ns", "blocked_ns", "preempted_ns", "off_cpu_ns");
    for (unsigned i = 0; i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        table_put_integer(table, span->thread);
        table_put_integer(table, span->switches);
        for (size_t state = 0; state < ARRAY_LENGTH(span->state_ns); state++)
            table_put_integer(table, span->state_ns[state]);
        table_end_row(table);
    }
    if (grain_ns)
        table_add_note(table,
                       "To fit %s switches in the page, thread states shorter than %g ms are merged. Their times are "
                       "exact for the whole run, and that close at the ends of a range.",
                       quantity_count(profile->switches.count).text, (double)grain_ns / 1e6);
    if (profile->run.lost_switches || !profile->run.switches_recorded)
        table_add_note(table, "Context switches were %s, so threads are drawn from their samples.",
                       profile->run.lost_switches ? "lost" : "not recorded");
}

void page_add_threads(const struct page_data *page) {
    const struct profile *profile = page->selection->profile;
    g_autofree struct thread_activity *activities = thread_activity_measure(page->selection);
    AUTO(table) table = bundle_table(page->bundle, "threads");
    TABLE_ADD_KEYS(table, COLUMN_TEXT, "name", "process");
    TABLE_ADD_KEYS(table, COLUMN_ID, "tid", "pid", "start_ns", "end_ns");
    TABLE_ADD_KEYS(table, COLUMN_BOOLEAN, "is_selected", "has_states", "has_reasons");
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.at[i];
        table_put_text(table, thread->name);
        table_put_text(table, profile->processes.at[thread->process].name);
        table_put_integer(table, thread->tid);
        table_put_integer(table, profile->processes.at[thread->process].pid);
        table_put_integer(table, thread->start_ns);
        table_put_integer(table, thread->end_ns);
        table_put_integer(table, page->selection->threads[i]);
        table_put_integer(table, activities[i].is_known);
        table_put_integer(table, activities[i].has_reasons);
        table_end_row(table);
    }
    add_spans(page, activities);
}
