#include "host/render/text_summary_threading.h"

#include "host/render/text_grid.h"

enum {
    MAX_BINS = 4, /* beside the one for no busy CPU */
    BAR_COLUMNS = 16,
    OBJECT_COLUMNS = 26,
    WAIT_FIGURE_COLUMNS = 32,
    MIN_WAITS = 3,
};

static void add_states(const struct page *page, const struct usage *usage) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s%.0f%% of %u CPU%s (stalled counts as busy)", usage->from_samples ? "~" : "",
                    usage_percent(usage), usage->target_cpus, plural(usage->target_cpus));
    const char *separator = ": ";
    for (int state = 0; state < USAGE_STATE_COUNT; state++) {
        double percent = percent_of(usage->busy.state_ns[state], usage->elapsed_ns);
        if (percent < 0.5)
            continue;
        g_string_append_printf(text, "%s%s %.0f%%", separator, usage_state_name(state), percent);
        separator = ", ";
    }
    if (usage->from_samples)
        g_string_append_printf(text, "; estimated from samples, as %s", usage->from_samples);
    page_add_field(page, "Usage", text->str);
}

/* On one line: each number of busy CPUs, or each quarter of many, with a bar and its share of the elapsed time. */
static void add_histogram(const struct page *page, const struct usage *usage) {
    const GArray *levels = usage->busy.level_ns;
    unsigned top = MAX(usage->target_cpus + 1, levels->len) - 1;
    unsigned bins = MIN(top, MAX_BINS);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned bin = 0, first = 0; bin <= bins; bin++) {
        unsigned last = top * bin / bins;
        uint64_t time_ns = 0;
        for (unsigned level = first; level <= last && level < levels->len; level++)
            time_ns += g_array_index(levels, uint64_t, level);
        double percent = percent_of(time_ns, usage->elapsed_ns);
        g_string_append_printf(text, first == last ? "%s%u: " : "%s%u-", bin ? " | " : "", first);
        if (first < last)
            g_string_append_printf(text, "%u: ", last);
        int length = (int)(percent * BAR_COLUMNS / (top > MAX_BINS ? 200 : 100) + 0.5);
        for (int i = 0; i < length; i++)
            g_string_append(text, page->style->is_utf8 ? "█" : "#");
        g_string_append_printf(text, "%s%.0f%%", length ? " " : "", percent);
        first = last + 1;
    }
    page_add_field(page, "Busy CPUs", text->str);
}

void page_add_usage(const struct page *page) {
    const struct usage *usage = page->summary->usage;
    if (!usage || !usage->elapsed_ns)
        return;
    add_states(page, usage);
    add_histogram(page, usage);
    if (percent_of(usage->spin_ns, usage->elapsed_ns) < 1)
        return;
    g_autofree char *spin =
        g_strdup_printf("%s of CPU time, counted as idle%s", quantity_seconds(seconds_from_ns(usage->spin_ns)).text,
                        usage->spin_is_inferred ? " (in nameless OpenMP code)" : "");
    page_add_field(page, "Spinning", spin);
}

static void add_wait_table(const struct page *page, unsigned count) {
    const struct summary *summary = page->summary;
    bool has_objects = summary->run->waits_recorded;
    AUTO(text_grid) grid = text_grid_create(page->style);
    text_grid_add_column(grid, "Wait", true);
    text_grid_add_column(grid, "CPUs free", true);
    text_grid_add_column(grid, "Count", true);
    if (has_objects)
        text_grid_add_column(grid, "Object", false);
    text_grid_add_column(grid, has_objects ? "Function" : "Thread", false);
    size_t used = WAIT_FIGURE_COLUMNS + (has_objects ? OBJECT_COLUMNS : 0);
    for (unsigned i = 0; i < count; i++) {
        const struct summary_wait *wait = &g_array_index(summary->waits, struct summary_wait, i);
        g_autofree char *object = text_fit(page->style, wait->object ? wait->object : "-", OBJECT_COLUMNS);
        g_autofree char *name =
            text_fit_function(page->style, wait->waiter, MAX(page->columns, used + MIN_FUNCTION_COLUMNS) - used);
        g_autofree char *waiter = g_strconcat(wait->is_estimated ? "~" : "", name, NULL);
        text_grid_add_line(grid);
        text_grid_set(grid, 0, quantity_seconds(seconds_from_ns(wait->wait_ns)).text, COLOR_NONE);
        text_grid_set(grid, 1, quantity_percent(percent_of(wait->costly_ns, wait->wait_ns)).text, COLOR_NONE);
        text_grid_set(grid, 2, quantity_count(wait->count).text, COLOR_NONE);
        if (has_objects)
            text_grid_set(grid, 3, object, COLOR_NONE);
        text_grid_set(grid, 3 + has_objects, waiter, COLOR_NONE);
    }
    text_grid_append_to(grid, page->text);
}

void page_add_waits(const struct page *page, unsigned lines) {
    const struct summary *summary = page->summary;
    size_t start = page->text->len;
    for (unsigned i = 0; i < summary->conclusions->len; i++)
        page_add_field(page, i ? "" : "Findings", summary->conclusions->pdata[i]);
    g_string_append_c(page->text, '\n');
    if (!summary->waits->len)
        return;
    lines -= (unsigned)MIN(lines, text_line_count(page->text->str + start));
    unsigned count = MIN(summary->waits->len, MAX(lines, MIN_WAITS));
    add_wait_table(page, count);
    bool has_estimate = false;
    for (unsigned i = 0; i < count; i++)
        has_estimate |= g_array_index(summary->waits, struct summary_wait, i).is_estimated;
    if (has_estimate)
        g_string_append(page->text, "~ estimated from the stacks of some of these waits\n");
    g_string_append_c(page->text, '\n');
}
