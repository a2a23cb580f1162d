#include "host/render/text_summary_metrics.h"

#include <math.h>

#include "host/render/text_flags.h"

enum {
    COUNTER_LINES = 2,
    VERDICT_COLUMNS = 15,
};

static const struct summary_metric *metric_at(const GArray *metrics, unsigned index) {
    return &g_array_index(metrics, struct summary_metric, index);
}

/* Continues a line that has `used` columns with figures, none of them broken. Returns how many fit in `lines`. */
static unsigned add_figures(const struct page *page, const GArray *figures, size_t used, unsigned lines) {
    unsigned count = 0;
    for (; count < figures->len; count++) {
        const struct summary_metric *figure = metric_at(figures, count);
        g_autofree char *name = text_display(page->style, figure->label);
        g_autofree char *value = isnan(figure->measure.value) ? g_strdup("unknown") : text_flags_mark(figure->measure);
        size_t width = text_width(name) + strlen(" ") + strlen(value);
        bool fits = !count || used + strlen(", ") + width + strlen(",") <= page->columns;
        if (!fits && !--lines)
            break;
        if (!fits)
            g_string_append_printf(page->text, ",\n%*s", LABEL_COLUMNS, "");
        else if (count)
            g_string_append(page->text, ", ");
        used = (fits ? used + (count ? strlen(", ") : 0) : LABEL_COLUMNS) + width;
        bool is_flagged = figure->measure.is_flagged;
        g_string_append_printf(page->text, "%s %s%s%s", name,
                               text_color_on(page->style, is_flagged ? COLOR_WARNING : COLOR_NONE), value,
                               is_flagged ? text_color_off(page->style) : "");
    }
    g_string_append_c(page->text, '\n');
    return count;
}

static void add_no_hardware(const struct page *page) {
    const struct summary *summary = page->summary;
    g_autofree char *why = g_strconcat("none: ", summary->no_hardware, NULL);
    g_autofree char *text = summary->lead == LEAD_FUNCTIONS
                                ? text_fit_start(page->style, why, page->columns - LABEL_COLUMNS)
                                : g_strjoin("; ", why, summary->no_hardware_remedy, NULL);
    page_add_field(page, "Counters", text);
}

bool page_add_counters(const struct page *page) {
    const struct summary *summary = page->summary;
    if (summary->no_hardware && (summary->has_counters || summary->lead != LEAD_FUNCTIONS))
        add_no_hardware(page);
    if (!summary->metrics->len || summary->lead == LEAD_METRICS)
        return false;
    const char *core_type = metric_at(summary->metrics, 0)->core_type;
    g_autofree char *scope = g_strconcat(summary->scope ? "whole run: " : "", core_type, ": ", NULL);
    g_string_append_printf(page->text, "%s%-*s%s%s", text_color_on(page->style, COLOR_STRONG), LABEL_COLUMNS,
                           "Counters", text_color_off(page->style), scope);
    bool has_flag = false;
    for (unsigned i = add_figures(page, summary->metrics, LABEL_COLUMNS + strlen(scope), COUNTER_LINES); i-- > 0;)
        has_flag |= metric_at(summary->metrics, i)->measure.is_flagged;
    return has_flag;
}

static void end_with_explanations(const struct page *page) {
    text_flags_explain(page->text, page->style, page->summary->explanations, page->columns);
    g_string_append_c(page->text, '\n');
}

void page_add_snapshot(const struct page *page) {
    const GArray *metrics = page->summary->metrics;
    if (!metrics->len)
        return;
    AUTO(text_grid) grid = text_grid_create(page->style);
    text_grid_add_column(grid, "Value ", true);
    text_grid_add_column(grid, "Flag if", false);
    text_grid_add_column(grid, "Metric of the whole run", false);
    for (unsigned i = 0; i < metrics->len; i++) {
        const struct summary_metric *metric = metric_at(metrics, i);
        if (metric->core_type && (!i || metric->core_type != metric[-1].core_type)) {
            g_autofree char *heading = g_strconcat("On ", metric->core_type, NULL);
            text_grid_add_heading(grid, heading);
        }
        g_autofree char *value = text_flags_mark(metric->measure);
        g_autofree char *label = text_display(page->style, metric->label);
        g_autofree char *indented = g_strdup_printf("%*s%s%s", 2 * (int)metric->depth, "", label,
                                                    metric->measure.is_rough ? ", estimated" : "");
        text_grid_add_line(grid);
        text_flags_set_cell(grid, 0, value);
        text_grid_set(grid, 1, metric->limit ? metric->limit : "", COLOR_NONE);
        text_grid_set(grid, 2, indented, COLOR_NONE);
    }
    text_grid_append_to(grid, page->text);
    end_with_explanations(page);
}

static void add_verdict(const struct page *page, const struct summary_verdict *verdict) {
    size_t used = LABEL_COLUMNS + VERDICT_COLUMNS + TEXT_GRID_GAP;
    g_autofree char *where = verdict->core_type ? g_strconcat(" on ", verdict->core_type, NULL) : g_strdup("");
    size_t room = page->columns - MIN(used + strlen(where), page->columns - LABEL_COLUMNS);
    g_autofree char *name = text_fit_function(page->style, verdict->function, room);
    g_string_append_printf(page->text, "%*s  %s%-*s%s  %s%s\n", LABEL_COLUMNS - TEXT_GRID_GAP,
                           quantity_percent(verdict->percent).text, text_color_on(page->style, COLOR_STRONG),
                           VERDICT_COLUMNS, verdict->name, text_color_off(page->style), name, where);
    if (verdict->figures->len) {
        g_string_append_printf(page->text, "%*s", LABEL_COLUMNS, "");
        add_figures(page, verdict->figures, LABEL_COLUMNS, UINT_MAX);
    }
    if (verdict->reason && verdict->reason != page->summary->no_hardware)
        page_add_field(page, "", verdict->reason);
}

void page_add_verdicts(const struct page *page) {
    const GArray *verdicts = page->summary->verdicts;
    if (!verdicts->len)
        return;
    g_string_append_printf(page->text, "%s%*s  %-*s  Function%s\n", text_color_on(page->style, COLOR_STRONG),
                           LABEL_COLUMNS - TEXT_GRID_GAP, "Self %", VERDICT_COLUMNS, "Verdict",
                           text_color_off(page->style));
    for (unsigned i = 0; i < verdicts->len; i++)
        add_verdict(page, &g_array_index(verdicts, struct summary_verdict, i));
    end_with_explanations(page);
}

void page_add_metric_notes(const struct page *page) {
    const struct summary *summary = page->summary;
    g_autoptr(GString) text = g_string_new("A CPU that is stalled, as on memory, counts as busy.");
    if (summary->lead == LEAD_VERDICTS && !summary->verdicts->len && summary->samples)
        g_string_append(text, " No function has enough of the time for a verdict; see --view=top-down.");
    if (summary->counter_coverage < 0.99)
        g_string_append_printf(text, " Events took turns, and are scaled up from as little as %.0f%% of the time.",
                               summary->counter_coverage * 100);
    if (summary->counters_skip_kernel)
        g_string_append(text, " Counts leave out the kernel.");
    for (unsigned i = 0; i < summary->metric_notes->len; i++)
        g_string_append_printf(text, " %s", (const char *)summary->metric_notes->pdata[i]);
    if (summary->unavailable_metrics)
        g_string_append_printf(text, " --view=metrics says why %u more %s unavailable.", summary->unavailable_metrics,
                               summary->unavailable_metrics == 1 ? "is" : "are");
    page_add_field(page, "Metrics", text->str);
}

void page_add_next_analyses(const struct page *page) {
    const GArray *steps = page->summary->next_steps;
    g_string_append_c(page->text, '\n');
    for (unsigned i = 0; i < steps->len; i++) {
        const struct summary_step *step = &g_array_index(steps, struct summary_step, i);
        page_add_field(page, i ? "Then" : "Next", step->reason);
        page_add_command(page, "", step->command);
    }
}
