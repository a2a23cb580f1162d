/* A comparison as tables. Each function fills the table that it is given. */
#pragma once

#include "host/diff/comparison.h"
#include "host/report/table.h"

/* For programs: a row for each metric of the whole, then of each function. The pruning is applied to functions. */
void diff_table_all(const struct comparison *comparison, struct pruning pruning, struct table *table);

/* For people: the same in three parts. Cold functions that only noise changed are left out, and so are such metrics of
 * functions, but for the one that was asked for. */
void diff_table_whole(const struct comparison *comparison, struct table *table);
void diff_table_functions(const struct comparison *comparison, struct table *table);
void diff_table_function_metrics(const struct comparison *comparison, bool with_noise, struct table *table);

/* Whether that last one has rows without the noise. */
bool diff_has_function_metrics(const struct comparison *comparison);

/* "./app on board, 5 runs, 5,120 samples". Free with g_free. */
char *diff_describe_trial(const struct trial *trial);

/* "mean of a run, only thread worker". Free with g_free. */
char *diff_describe_scope(const struct comparison *comparison);

/* What the margins cover, in sentences. */
const char *diff_explain_noise(const struct comparison *comparison);

/* A value of the change's quantity. */
struct measure change_measure(const struct change *change, double value);
