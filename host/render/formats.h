/* The output formats: each is a sink for any table. To add one, write its sink and list it in formats.c.
 *
 * A sink writes to a stream that it does not own, and stops at a write error, which the caller finds with ferror. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "host/render/text_style.h"
#include "host/report/table.h"

/* Significant digits for programs: nanoseconds in runs of minutes, without the noise of binary fractions. */
enum {
    NUMBER_DIGITS = 12
};

struct format {
    const char *name;
    struct table_sink *(*open)(FILE *out);
    bool is_for_people;
    bool takes_view;
    bool is_binary;
    bool is_page; /* see html.h */
};

/* The first is text. */
extern const struct format formats[];
extern const size_t format_count;

struct table_sink *text_open(FILE *out); /* in the style that suits `out` */
struct table_sink *text_open_styled(FILE *out, struct text_style style);
struct table_sink *csv_open(FILE *out);
struct table_sink *json_open(FILE *out);

/* For a table whose columns are a stack and a count. */
struct table_sink *folded_open(FILE *out);
