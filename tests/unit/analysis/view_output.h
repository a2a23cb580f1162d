/* Runs a view over a profile, and returns what came out. A filter that fails aborts the test. */
#pragma once

#include <stdio.h>

#include "host/analysis/views.h"

struct view_request {
    const char *view; /* or "folded" */
    struct filters filters;
    struct pruning pruning;
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns g_malloc'ed text. */
char *view_output(const struct profile *profile, const struct view_request *request,
                  struct table_sink *(*open)(FILE *out));

/* Some columns of every row, as "a,1 b,2" for the keys "name,count". A list is joined by '|'; a missing value is
 * "null". */
char *view_rows(const struct profile *profile, const struct view_request *request, const char *keys);
