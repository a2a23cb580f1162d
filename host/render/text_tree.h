/* The guide lines that show a tree's shape in text. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "host/render/text_style.h"

/* Returns a prefix for each row of a depth-first listing, none much wider than `max_columns`.
 *
 * Real call trees are a hundred levels deep and mostly chains. If the tree does not fit otherwise, an only child stands
 * straight below its parent, and `*is_compact` is set. Rows that are still too deep give their depth as a number. */
GPtrArray *text_tree_prefixes(const struct text_style *style, const uint32_t *depths, size_t count, size_t max_columns,
                              bool *is_compact);
