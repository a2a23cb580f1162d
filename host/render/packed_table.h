/* A table stored by column and compressed, for page/data/tables.js to read.
 *
 * It is one zlib stream: a line of JSON that describes the table, then each keyed column's planes. A plane holds one
 * byte of every row's value, lowest first, which compresses far better than whole values do. A last plane of marks
 * follows if any cell is missing or is a measure with a flag. A value is an integer, its zigzag difference from the row
 * before, the bits of a double, or an index into the line's texts. */
#pragma once

#include "host/report/table.h"

typedef void packed_table_receiver(void *context, const char *name, const GByteArray *packed);

/* `receive` is called once, when the sink finishes. */
struct table_sink *packed_table_open(packed_table_receiver *receive, void *context);
