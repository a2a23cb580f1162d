/* Fits a table's cells to the width of their destination, and draws them. */
#pragma once

#include "host/render/text_cells.h"

/* Needs a row, and changes `text`. Adds the headings of the measures that found no room to `crowded_out`. Returns
 * whether a tree was drawn in its compact form. */
bool text_layout_append(struct text_cells *text, GPtrArray *crowded_out, GString *page);
