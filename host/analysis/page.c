#include "host/analysis/page.h"

static void (*const sections[])(const struct page_data *page) = {
    page_add_summary, page_add_samples, page_add_threads, page_add_metrics,
    page_add_source,  page_add_series,  page_add_spans,   page_add_calls,
};

void page_write(const struct page_data *page) {
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        sections[i](page);
}
