/* What the parts of the text summary share. */
#pragma once

#include "host/render/text_style.h"
#include "host/report/summary.h"

enum {
    LABEL_COLUMNS = 10,
    MIN_FUNCTION_COLUMNS = 16,
};

struct page {
    const struct summary *summary;
    const struct text_style *style;
    size_t columns;
    GString *text;
};

static inline void page_add_field(const struct page *page, const char *label, const char *value) {
    text_append_wrapped(page->text, page->style, COLOR_STRONG, label, LABEL_COLUMNS, value, page->columns);
}

/* On one line however long, so that it can be pasted. */
static inline void page_add_command(const struct page *page, const char *label, const char *command) {
    text_append_wrapped(page->text, page->style, COLOR_STRONG, label, LABEL_COLUMNS, command, SIZE_MAX);
}
