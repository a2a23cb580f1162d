/* The `events` view: what each function itself caused of each event. */
#include "host/analysis/call_tree.h"
#include "host/analysis/views.h"
#include "host/report/quantity.h"

struct event_row {
    uint32_t event;
    uint32_t function; /* PROFILE_NONE for the whole-run count of an event that gave no samples */
    struct weight weight;
    double percent; /* of the event */
};

static guint hash_row(const void *row) {
    return ((const struct event_row *)row)->function * 31 + ((const struct event_row *)row)->event;
}

static gboolean is_same_row(const void *left, const void *right) {
    const struct event_row *a = left;
    const struct event_row *b = right;
    return a->event == b->event && a->function == b->function;
}

static int compare_counts(const void *left, const void *right, void *profile) {
    const struct event_row *a = left;
    const struct event_row *b = right;
    int order = weight_compare(a->weight, b->weight);
    if (!order)
        order = (a->event > b->event) - (a->event < b->event);
    return order ? order : function_compare(profile, a->function, b->function);
}

static int compare_shares(const void *left, const void *right, void *profile) {
    const struct event_row *a = left;
    const struct event_row *b = right;
    if (a->percent != b->percent)
        return a->percent > b->percent ? -1 : 1;
    return compare_counts(a, b, profile);
}

/* Returns a set of struct event_row, and adds to each event's entry in `totals`. */
static GHashTable *count_samples(const struct selection *selection, struct weight *totals) {
    const struct profile *profile = selection->profile;
    GHashTable *rows = g_hash_table_new_full(hash_row, is_same_row, g_free, NULL);
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.at[i];
        if (!(selection->by_event ? selection_holds(selection, sample) : selection_passes(selection, sample)))
            continue;
        weight_add_sample(&totals[sample->event], sample);
        struct event_row key = {.event = sample->event, .function = selection_leaf(selection, sample)};
        if (!selection->modules[profile->functions.at[key.function].module])
            continue;
        struct event_row *row = g_hash_table_lookup(rows, &key);
        if (!row) {
            row = g_memdup2(&key, sizeof(key));
            g_hash_table_add(rows, row);
        }
        weight_add_sample(&row->weight, sample);
    }
    return rows;
}

static GArray *collect_rows(const struct selection *selection, struct table *table) {
    const struct profile *profile = selection->profile;
    g_autofree struct weight *totals = g_new0(struct weight, profile->events.count);
    g_autoptr(GHashTable) counted = count_samples(selection, totals);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct event_row));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, counted);
    for (struct event_row *row = NULL; g_hash_table_iter_next(&iterator, (void **)&row, NULL);) {
        row->percent = percent_of(row->weight.count, totals[row->event].count);
        g_array_append_val(rows, *row);
    }

    for (uint32_t i = 0; i < profile->events.count && !selection->filter_text && !selection->by_event; i++) {
        const struct profile_event *event = &profile->events.at[i];
        if (totals[i].samples)
            continue;
        struct event_row whole_run = {i, PROFILE_NONE, {.count = event->total_count}, 100};
        if (event->total_count)
            g_array_append_val(rows, whole_run);
        table_add_note(table, "%s %s.", event->name,
                       event->counted_only ? "was only counted, since this target cannot sample it"
                                           : "was too rare to give a sample");
    }
    return rows;
}

/* Counts of different events do not compare, so the rows that a limit keeps are chosen by share. */
static void prune_rows(const struct profile *profile, struct table *table, GArray *rows) {
    uint64_t max_rows = table->pruning.max_rows;
    if (!max_rows || rows->len <= max_rows)
        return;
    g_array_sort_with_data(rows, compare_shares, (void *)profile);
    table->refused_rows += rows->len - max_rows;
    g_array_set_size(rows, (unsigned)max_rows);
}

void view_events(const struct selection *selection, struct table *table) {
    const struct profile *profile = selection->profile;
    table_set_title(table, "Events by function");
    table_add_column(table, "function", "Function", COLUMN_FUNCTION);
    table_add_column(table, "event", "Event", COLUMN_GROUP);
    table_add_column(table, "count", "Count", COLUMN_COUNT);
    table_add_column(table, "percent", "%", COLUMN_PERCENT);
    table_add_column(table, "samples", "Samples", COLUMN_COUNT);
    table_add_column(table, "module", "Module", COLUMN_TEXT);

    g_autoptr(GArray) rows = collect_rows(selection, table);
    prune_rows(profile, table, rows);
    g_array_sort_with_data(rows, compare_counts, (void *)profile);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct event_row *row = &g_array_index(rows, struct event_row, i);
        if (!table_admits(table, row->percent, 0))
            continue;
        table_put_text(table, row->function == PROFILE_NONE ? NULL : function_name(profile, row->function));
        table_put_text(table, profile->events.at[row->event].name);
        table_put_integer(table, row->weight.count);
        table_put_number(table, row->percent);
        table_put_integer(table, row->weight.samples);
        table_put_text(table, function_module_name(profile, row->function));
        table_end_row(table);
    }
    if (selection_event(selection)->is_time)
        table_add_note(table, "The count of %s is in nanoseconds.", selection_event(selection)->name);
}
