#include "host/render/text_summary_tasks.h"

enum {
    NAME_COLUMNS = 32
};

static void add_spans(const struct page *page, const char *label, const struct summary_spans *spans, const char *view) {
    if (!spans->count)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(spans->name_count, SUMMARY_MAX_SPANS); i++) {
        const struct summary_span *span = &spans->top[i];
        g_autofree char *name = text_fit(page->style, span->name, NAME_COLUMNS);
        g_string_append_printf(text, "%s%s %s (%s time%s)", i ? ", " : "", name,
                               quantity_duration(seconds_from_ns(span->total_ns)).text,
                               quantity_count(span->count).text, plural(span->count));
    }
    if (spans->name_count > SUMMARY_MAX_SPANS)
        g_string_append_printf(text, " and %u more", spans->name_count - SUMMARY_MAX_SPANS);
    g_string_append_printf(text, "; see --view=%s", view);
    page_add_field(page, label, text->str);
}

void page_add_tasks(const struct page *page) {
    add_spans(page, "Tasks", &page->summary->tasks, "tasks");
    add_spans(page, "Frames", &page->summary->frames, "frames");
}
