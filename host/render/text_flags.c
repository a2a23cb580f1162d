#include "host/render/text_flags.h"

enum {
    INDENT_COLUMNS = 2,
    MAX_COLUMNS = 120, /* longer sentences are hard to read */
};

char *text_flags_mark(struct measure measure) {
    return g_strconcat(quantity_measure(measure).text, measure.is_flagged ? FLAG_MARK : "", NULL);
}

void text_flags_set_cell(struct text_grid *grid, size_t column, const char *marked) {
    bool is_flagged = g_str_has_suffix(marked, FLAG_MARK);
    g_autofree char *cell = g_strconcat(marked, is_flagged ? "" : " ", NULL);
    text_grid_set(grid, column, cell, is_flagged ? COLOR_WARNING : COLOR_NONE);
}

void text_flags_explain(GString *out, const struct text_style *style, const GArray *explanations, size_t columns) {
    columns = MIN(columns, MAX_COLUMNS);
    if (explanations->len)
        g_string_append_c(out, '\n');
    for (unsigned i = 0; i < explanations->len; i++) {
        const struct explanation *explanation = &g_array_index(explanations, struct explanation, i);
        g_autofree char *text = g_strconcat(explanation->heading, ". ", explanation->meaning, NULL);
        text_append_wrapped(out, style, COLOR_WARNING, FLAG_MARK, INDENT_COLUMNS, text, columns);
        if (*explanation->advice)
            text_append_wrapped(out, style, COLOR_STRONG, "  Try:", strlen("  Try: "), explanation->advice, columns);
    }
}
