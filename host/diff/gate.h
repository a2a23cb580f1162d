/* What a comparison says about the one metric that was asked for, and whether that fails --fail-above. */
#pragma once

#include "host/diff/comparison.h"

/* One sentence with no full stop, such as "CPU time rose by 12.0%, from 1.000 s to 1.120 s". Free with g_free. */
char *gate_describe(const struct comparison *comparison);

/* Fails with the reason why the metric cannot be compared, if there is one. */
MUST_USE struct error *gate_check_metric(const struct comparison *comparison);

struct gate_result {
    bool has_failed;
    char *sentence; /* g_malloc'ed */
};

/* A regression is a change for the worse that is both real and above the limit. An error means that it cannot tell. */
MUST_USE struct error *gate_judge(const struct comparison *comparison, double limit_percent,
                                  struct gate_result *result);
