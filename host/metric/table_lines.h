/* Cuts a table's text into lines that say something. Private to host/metric.
 *
 * Comments and blank lines go, each run of white space becomes one space, and a line that is indented further than
 * the one before is joined to it. */
#pragma once

#include <glib.h>

#include "host/metric/table.h"

struct table_place {
    const char *path;
    unsigned line;
};

struct table_line {
    struct table_place place;
    char *text;
};

/* Puts "PATH:LINE: " before the message. Passes NULL through. */
MUST_USE struct error *table_place_blame(struct table_place place, struct error *error);

/* Appends `struct table_line`s, whose text is kept in `strings`. */
MUST_USE struct error *table_lines_split(const char *path, const char *text, size_t size, GStringChunk *strings,
                                         GArray *lines);
