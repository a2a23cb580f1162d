/* Flagged values in text: the same mark, colour and explanation in every view. */
#pragma once

#include "host/render/text_grid.h"
#include "host/report/explanation.h"
#include "host/report/quantity.h"

/* "12.3%", or "12.3%!" if it is flagged. The caller frees it with g_free. */
char *text_flags_mark(struct measure measure);

/* Sets a cell to a result of text_flags_mark. One without a mark gets a space instead, so that the digits line up. */
void text_flags_set_cell(struct text_grid *grid, size_t column, const char *marked);

/* Appends a blank line and a paragraph for each struct explanation, if there are any. */
void text_flags_explain(GString *out, const struct text_style *style, const GArray *explanations, size_t columns);
