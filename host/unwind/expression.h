/* Evaluates the DWARF expressions of unwind tables, within fixed bounds on depth and steps. */
#pragma once

#include "host/unwind/frame_state.h"

/* `cfa` is NULL for the expression that computes it. Returns false if the expression is malformed, runs too long, or
 * needs something that the sample lacks. */
bool expression_evaluate(const struct expression *expression, struct frame_state *state, const uint64_t *cfa,
                         uint64_t *result);

/* Whether the result is a register's value, not its address. */
bool expression_gives_value(const struct expression *expression);
