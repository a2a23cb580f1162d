/* An evaluator's formulas as data, for the HTML page, which works out metrics under filters of its own. */
#pragma once

#include "host/metric/evaluator.h"

/* Returns g_malloc'ed JSON: {"value": F, "limit": F, "condition": F, "highIsBad": B, "isShare": B, "isEstimate": B}.
 *
 * A formula F is null if there is none, false if it can have no value, or else {"inputs": [...], "steps": [...]}. An
 * input is the name of a fact, or {"countPerSample": N, "parts": [[SOURCE, WEIGHT], ...]}. Steps are in postfix order:
 * a number, an operator such as "+" or "min", or [INPUT]. */
char *metric_formula_export(const struct metric_evaluator *evaluator, const struct metric *metric);
