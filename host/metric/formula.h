/* Arithmetic over names: + - * /, parentheses, min(a, b) and max(a, b). Private to host/metric.
 *
 * A formula is kept as steps in postfix order, so running one needs no recursion. A name may hold dots, and hyphens
 * before letters, as event names do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/error.h"
#include "common/memory.h"

enum {
    FORMULA_MAX_NESTING = 32,
    FORMULA_MAX_STEPS = 512,
    FORMULA_MAX_NAME_BYTES = 80,
};

enum formula_op {
    FORMULA_NUMBER,
    FORMULA_NAME,
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_MIN,
    FORMULA_MAX,
};

struct formula_step {
    enum formula_op op;
    double number;
    const char *text; /* a name as it was written; for a division, why it fails */
    size_t input;     /* what a name stands for, by its user's numbering */
};

/* How many bytes at the start of `text` are a name. */
size_t formula_name_length(const char *text);

/* Appends to `steps`, and leaves `*text` at the first thing that cannot continue the formula. */
MUST_USE struct error *formula_parse(const char **text, GStringChunk *strings, GArray *steps);

/* The error for finding `text` where `expected` should be. */
MUST_USE struct error *formula_unexpected(const char *text, const char *expected);

/* Runs at most FORMULA_MAX_STEPS steps. Returns why there is no result, or NULL. */
const char *formula_run(const GArray *steps, const double *inputs, double *result);
