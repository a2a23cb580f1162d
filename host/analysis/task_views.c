/* The views of what a program marked: `tasks`, `task-threads` and `frames`, which sum spans up, and `task-timeline` and
 * `task-instances`, which say when they were. */
#include <math.h>

#include "host/analysis/span_contents.h"
#include "host/analysis/views.h"
#include "host/report/function_name.h"

enum {
    TIMELINE_MAX_STEPS = 20,
    MANY_SAMPLES = 10, /* with fewer, the shares of the top functions would be noise */
};

static const char *const kind_names[] = {
    [SPAN_NESTED] = "nested", [SPAN_OVERLAPPED] = "overlapped", [SPAN_FRAME] = "frame"};

static void add_duration_column(struct table *table, const char *key, const char *heading, unsigned spare) {
    table_add_column(table, key, heading, COLUMN_SECONDS);
    table_set_fine(table, key);
    table_set_spare(table, key, spare);
}

static bool has_domains(const struct span_groups *groups) {
    for (unsigned i = 1; i < groups->groups->len; i++)
        if (span_group_at(groups, i)->label->domain != span_group_at(groups, 0)->label->domain)
            return true;
    return false;
}

static void add_label_columns(struct table *table, bool shows_domain) {
    table_add_column(table, "task", "Task", COLUMN_TEXT);
    table_add_column(table, "domain", shows_domain ? "Domain" : NULL, COLUMN_TEXT);
    table_add_column(table, "kind", NULL, COLUMN_TEXT);
}

static void put_label(struct table *table, const struct profile_span_label *label) {
    table_put_text(table, label->name);
    table_put_text(table, *label->domain ? label->domain : NULL);
    table_put_text(table, kind_names[label->kind]);
}

static void add_thread_columns(struct table *table) {
    table_add_column(table, "thread", "Thread", COLUMN_TEXT);
    table_add_column(table, "tid", "TID", COLUMN_ID);
}

static void put_thread(struct table *table, const struct profile_thread *thread) {
    table_put_text(table, thread->name);
    table_put_integer(table, thread->tid);
}

static void add_notes(struct table *table, const struct selection *selection, const struct span_groups *groups,
                      const char *noun, bool counts_lost) {
    const struct profile *profile = selection->profile;
    if (!groups->count && profile->spans.count && selection->filter_text)
        table_add_note(table, "No %s passes the filters.", noun);
    else if (!groups->count && !groups->lost_count)
        table_add_note(table,
                       "This recording has no %ss. A program marks them with Intel's ITT API or with hostprof.h, and "
                       "hostprof must launch it, not attach to it.",
                       noun);
    if (groups->unfinished_count)
        table_add_note(
            table,
            "%s %s%s never ended. An unfinished %s counts until its thread or the run ended, and is left out "
            "of the mean, the percentiles and the maximum.",
            quantity_count(groups->unfinished_count).text, noun, plural(groups->unfinished_count), noun);
    if (groups->lost_count) {
        g_autofree char *loss = span_loss_describe(profile, groups->lost_count, noun);
        table_add_note(table, "%s. %s To keep all, " SPAN_LOSS_REMEDY ".", loss,
                       counts_lost ? "Count, total and mean include them; the other columns do not."
                                   : "They are missing here.");
    }
}

/* ---- Sums ---- */

static void add_sum_columns(struct table *table, const struct span_groups *groups, bool shows_contents) {
    table_add_column(table, "count", "Count", COLUMN_COUNT);
    add_duration_column(table, "total_s", "Total", 0);
    add_duration_column(table, "mean_s", "Mean", 0);
    add_duration_column(table, "p50_s", "p50", 0);
    add_duration_column(table, "p99_s", "p99", 0);
    add_duration_column(table, "max_s", "Max", 0);
    table_add_column(table, "cpu_s", "CPU", COLUMN_SECONDS);
    table_set_spare(table, "cpu_s", 1);
    table_add_column(table, "samples", NULL, COLUMN_COUNT);
    table_add_column(table, "unfinished", groups->unfinished_count ? "Unfinished" : NULL, COLUMN_COUNT);
    table_add_column(table, "lost", NULL, COLUMN_COUNT);
    table_add_column(table, "top_functions", NULL, COLUMN_LIST);
    if (shows_contents)
        table_add_note(table, "CPU is the sampled time inside. Its top functions:");
}

static void note_top_functions(struct table *table, const struct profile *profile, const char *name,
                               const struct span_content *content) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < content->function_count; i++) {
        double percent = percent_of(content->functions[i].self.count, content->weight.count);
        if (i && percent < 1)
            break;
        g_autofree char *function =
            function_name_brief(profile->functions.at[content->functions[i].function].name, "<...>");
        g_string_append_printf(text, "%s%s", i ? ", " : "", function);
        if (content->weight.samples >= MANY_SAMPLES)
            g_string_append_printf(text, " %.0f%%", percent);
    }
    table_add_note(table, "  %s: %s", name, text->str);
}

static void put_sums(struct table *table, const struct selection *selection, const struct span_groups *groups,
                     const struct span_group *group, const struct span_content *content) {
    const struct profile *profile = selection->profile;
    struct span_lengths lengths = span_group_lengths(profile, group);
    uint64_t finished = group->count - group->unfinished_count;
    table_put_integer(table, group->count);
    table_put_number(table, seconds_from_ns(group->total_ns));
    table_put_number_if(table, finished, seconds_from_ns(group->finished_ns) / (double)MAX(finished, 1));
    table_put_number_if(table, lengths.are_known, seconds_from_ns(lengths.p50_ns));
    table_put_number_if(table, lengths.are_known, seconds_from_ns(lengths.p99_ns));
    table_put_number_if(table, lengths.are_known, seconds_from_ns(lengths.max_ns));
    table_put_number_if(table, group->span_count, (double)content->weight.count * selection->seconds_per_count);
    table_put_integer(table, content->weight.samples);
    table_put_integer(table, group->unfinished_count);
    table_put_integer_if(table, groups->counts_lost || !group->label->lost_count, group->lost_count);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; i < content->function_count; i++)
        g_ptr_array_add(names, (char *)profile->functions.at[content->functions[i].function].name);
    table_put_list(table, names);
    table_end_row(table);
}

static bool has_samples(const struct span_groups *groups, const struct span_content *contents) {
    for (unsigned i = 0; i < groups->groups->len; i++)
        if (contents[i].weight.samples)
            return true;
    return false;
}

static void note_missing_functions(struct table *table, const struct span_groups *groups,
                                   const struct span_content *contents) {
    uint64_t count = 0;
    for (unsigned i = 0; i < groups->groups->len; i++)
        count += contents[i].lacks_functions;
    if (count)
        table_add_note(table,
                       "Too many were open at once to find the top functions of %s of them; --task=NAME with "
                       "--view=functions shows those of one task.",
                       quantity_count(count).text);
}

static void write_tasks(const struct selection *selection, struct table *table, enum span_grouping grouping) {
    AUTO(span_groups) groups = span_groups_create(selection, grouping);
    g_autofree struct span_content *contents = span_contents_measure(selection, groups);
    bool by_thread = grouping == TASKS_BY_THREAD;
    add_label_columns(table, has_domains(groups) && !by_thread);
    if (by_thread)
        add_thread_columns(table);
    add_sum_columns(table, groups, !by_thread && has_samples(groups, contents));
    if (by_thread)
        table_set_spare(table, "p50_s", 2);
    for (unsigned i = 0; i < groups->groups->len; i++) {
        const struct span_group *group = span_group_at(groups, i);
        if (!table_admits(table, percent_of(group->total_ns, groups->total_ns), 0))
            continue;
        put_label(table, group->label);
        if (by_thread)
            put_thread(table, &selection->profile->threads.at[group->thread]);
        put_sums(table, selection, groups, group, &contents[i]);
        if (!by_thread && contents[i].function_count)
            note_top_functions(table, selection->profile, group->label->name, &contents[i]);
    }
    note_missing_functions(table, groups, contents);
    add_notes(table, selection, groups, "task", groups->counts_lost);
}

void view_tasks(const struct selection *selection, struct table *table) {
    table_set_title(table, "Tasks by elapsed time");
    write_tasks(selection, table, TASKS_BY_NAME);
}

void view_task_threads(const struct selection *selection, struct table *table) {
    table_set_title(table, "Each thread's tasks by elapsed time");
    write_tasks(selection, table, TASKS_BY_THREAD);
}

/* From the first finished frame's begin to the last one's end, so that gaps between frames lower it. */
static double frame_rate(const struct profile *profile, const struct span_group *group) {
    uint64_t count = 0;
    uint64_t begin_ns = UINT64_MAX;
    uint64_t end_ns = 0;
    for (uint32_t i = 0; i < group->span_count; i++) {
        const struct profile_span *span = &profile->spans.at[group->spans[i]];
        if (span->is_unfinished)
            continue;
        count++;
        begin_ns = MIN(begin_ns, span->begin_ns);
        end_ns = MAX(end_ns, span->end_ns);
    }
    uint64_t length_ns = count ? end_ns - begin_ns - paused_ns_between(profile, begin_ns, end_ns) : 0;
    return length_ns && !group->label->lost_count ? (double)count / seconds_from_ns(length_ns) : NAN;
}

void view_frames(const struct selection *selection, struct table *table) {
    AUTO(span_groups) groups = span_groups_create(selection, FRAMES_BY_DOMAIN);
    g_autofree struct span_content *contents = span_contents_measure(selection, groups);
    table_set_title(table, "Frames by elapsed time");
    table_add_column(table, "domain", "Domain", COLUMN_TEXT);
    table_add_column(table, "per_second", "Per second", COLUMN_MEASURE);
    add_sum_columns(table, groups, has_samples(groups, contents));
    for (unsigned i = 0; i < groups->groups->len; i++) {
        const struct span_group *group = span_group_at(groups, i);
        const char *domain = *group->label->domain ? group->label->domain : group->label->name;
        if (!table_admits(table, percent_of(group->total_ns, groups->total_ns), 0))
            continue;
        table_put_text(table, domain);
        table_put_measure(table, (struct measure){.value = frame_rate(selection->profile, group)});
        put_sums(table, selection, groups, group, &contents[i]);
        if (contents[i].function_count)
            note_top_functions(table, selection->profile, domain, &contents[i]);
    }
    note_missing_functions(table, groups, contents);
    add_notes(table, selection, groups, "frame", groups->counts_lost);
}

/* ---- Over time ---- */

struct timeline {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t step_ns;
};

struct timeline_step {
    uint64_t count; /* of those that began in it, as the next three are */
    uint64_t finished_count;
    uint64_t finished_ns;
    uint64_t max_ns;
    uint64_t total_ns; /* the parts of all that lie in it */
};

/* Steps of 1, 2 or 5 times a power of ten. */
static struct timeline choose_timeline(const struct selection *selection) {
    uint64_t to_ns = MIN(selection->to_ns, selection->profile->run.elapsed_ns + 1);
    uint64_t length_ns = to_ns - MIN(to_ns, selection->from_ns);
    uint64_t step_ns = 1000;
    for (unsigned i = 0; step_ns * TIMELINE_MAX_STEPS < length_ns; i++)
        step_ns = i % 3 == 1 ? step_ns / 2 * 5 : step_ns * 2;
    return (struct timeline){selection->from_ns, to_ns, step_ns};
}

static void add_to_timeline(const struct timeline *timeline, const struct profile_span *span,
                            struct timeline_step *steps) {
    uint64_t begin_ns = MAX(span->begin_ns, timeline->from_ns);
    uint64_t end_ns = MIN(span->end_ns, timeline->to_ns);
    if (begin_ns >= timeline->to_ns)
        return;
    uint64_t index = (begin_ns - timeline->from_ns) / timeline->step_ns;
    struct timeline_step *first = &steps[index];
    first->count += span->begin_ns == begin_ns;
    if (span->begin_ns == begin_ns && !span->is_unfinished) {
        first->finished_count++;
        first->finished_ns += span->end_ns - span->begin_ns;
        first->max_ns = MAX(first->max_ns, span->end_ns - span->begin_ns);
    }
    for (; begin_ns < end_ns; index++) {
        uint64_t until_ns = MIN(end_ns, timeline->from_ns + (index + 1) * timeline->step_ns);
        steps[index].total_ns += until_ns - begin_ns;
        begin_ns = until_ns;
    }
}

static void write_timeline(const struct selection *selection, struct table *table, const struct timeline *timeline,
                           const struct span_group *group, double percent) {
    struct timeline_step steps[TIMELINE_MAX_STEPS] = {0};
    for (uint32_t i = 0; i < group->span_count; i++)
        add_to_timeline(timeline, &selection->profile->spans.at[group->spans[i]], steps);
    const struct profile_span_label *label = group->label;
    table_begin_section(table, "%s%s%s%s", label->name, *label->domain ? " (" : "", label->domain,
                        *label->domain ? ")" : "");
    for (unsigned i = 0; i < TIMELINE_MAX_STEPS; i++) {
        const struct timeline_step *step = &steps[i];
        uint64_t begin_ns = timeline->from_ns + i * timeline->step_ns;
        if ((!step->count && !step->total_ns) || !table_admits(table, percent, 0))
            continue;
        table_put_number(table, seconds_from_ns(begin_ns));
        table_put_number(table, seconds_from_ns(MIN(begin_ns + timeline->step_ns, timeline->to_ns)));
        put_label(table, label);
        table_put_integer(table, step->count);
        table_put_number(table, seconds_from_ns(step->total_ns));
        table_put_number_if(table, step->finished_count,
                            seconds_from_ns(step->finished_ns) / (double)MAX(step->finished_count, 1));
        table_put_number_if(table, step->finished_count, seconds_from_ns(step->max_ns));
        table_put_number(table, seconds_from_ns(step->total_ns));
        table_end_row(table);
    }
}

void view_task_timeline(const struct selection *selection, struct table *table) {
    struct timeline timeline = choose_timeline(selection);
    table_set_title(table, "Tasks and frames in steps of %s",
                    quantity_duration(seconds_from_ns(timeline.step_ns)).text);
    table_add_column(table, "time_s", "From", COLUMN_SECONDS);
    table_add_column(table, "end_s", NULL, COLUMN_SECONDS);
    table_add_column(table, "task", NULL, COLUMN_TEXT);
    table_add_column(table, "domain", NULL, COLUMN_TEXT);
    table_add_column(table, "kind", NULL, COLUMN_TEXT);
    table_add_column(table, "count", "Begun", COLUMN_COUNT);
    add_duration_column(table, "total_s", "Total", 0);
    add_duration_column(table, "mean_s", "Mean", 0);
    add_duration_column(table, "max_s", "Max", 0);
    table_add_column(table, NULL, "", COLUMN_BAR);
    AUTO(span_groups) tasks = span_groups_create(selection, TASKS_BY_NAME);
    AUTO(span_groups) frames = span_groups_create(selection, FRAMES_BY_DOMAIN);
    const struct span_groups *both[] = {tasks, frames};
    for (size_t kind = 0; kind < ARRAY_LENGTH(both); kind++)
        for (unsigned i = 0; i < both[kind]->groups->len; i++)
            write_timeline(selection, table, &timeline, span_group_at(both[kind], i),
                           percent_of(span_group_at(both[kind], i)->total_ns, both[kind]->total_ns));
    if (tasks->count || !frames->count)
        add_notes(table, selection, tasks, "task", false);
    if (frames->count)
        add_notes(table, selection, frames, "frame", false);
}

/* ---- One by one ---- */

static int compare_lengths(const void *left, const void *right) {
    const struct profile_span *a = *(const struct profile_span *const *)left;
    const struct profile_span *b = *(const struct profile_span *const *)right;
    uint64_t a_ns = a->end_ns - a->begin_ns;
    uint64_t b_ns = b->end_ns - b->begin_ns;
    return (a_ns < b_ns) - (a_ns > b_ns);
}

void view_task_instances(const struct selection *selection, struct table *table) {
    const struct profile *profile = selection->profile;
    AUTO(span_groups) tasks = span_groups_create(selection, TASKS_BY_NAME);
    AUTO(span_groups) frames = span_groups_create(selection, FRAMES_BY_DOMAIN);
    table_set_title(table, "The longest tasks and frames");
    add_duration_column(table, "total_s", "Length", 0);
    table_add_column(table, "begin_s", "Begin", COLUMN_SECONDS);
    table_add_column(table, "end_s", "End", COLUMN_SECONDS);
    add_label_columns(table, has_domains(tasks) || frames->count);
    add_thread_columns(table);
    table_add_column(table, "nesting", NULL, COLUMN_COUNT);
    table_add_column(table, "unfinished", NULL, COLUMN_BOOLEAN);
    table_add_column(table, NULL, tasks->unfinished_count || frames->unfinished_count ? "State" : NULL, COLUMN_TEXT);

    g_autoptr(GPtrArray) spans = g_ptr_array_new();
    for (uint32_t i = 0; i < profile->spans.count; i++)
        if (selection_holds_span(selection, &profile->spans.at[i]))
            g_ptr_array_add(spans, (void *)&profile->spans.at[i]);
    g_ptr_array_sort(spans, compare_lengths);
    for (unsigned i = 0; i < spans->len; i++) {
        const struct profile_span *span = spans->pdata[i];
        if (!table_admits(table, percent_of(span->end_ns - span->begin_ns, profile->run.elapsed_ns), 0))
            continue;
        table_put_number(table, seconds_from_ns(span->end_ns - span->begin_ns));
        table_put_number(table, seconds_from_ns(span->begin_ns));
        table_put_number(table, seconds_from_ns(span->end_ns));
        put_label(table, span_label(profile, span));
        put_thread(table, &profile->threads.at[span->thread]);
        table_put_integer(table, span->depth);
        table_put_integer(table, span->is_unfinished);
        table_put_text(table, span->is_unfinished ? "unfinished" : "");
        table_end_row(table);
    }
    if (spans->len)
        table_add_note(table, "To see what ran in one, give any view --time=BEGIN-END --thread=TID.");
    if (tasks->lost_count || !spans->len)
        add_notes(table, selection, tasks, "task", false);
    if (frames->lost_count)
        add_notes(table, selection, frames, "frame", false);
}
