/* Applies one set of filters to two profiles.
 *
 * A name needs to match in only one of them, since ids differ and code gets renamed. A module that matches stands for
 * its partner too. */
#pragma once

#include "host/analysis/selection.h"
#include "host/diff/matching.h"

/* `names` are the recordings', for errors. Even on failure, the caller destroys the selections that are set. */
MUST_USE struct error *paired_filters_select(const struct profile *const profiles[SIDE_COUNT],
                                             const char *const names[SIDE_COUNT], const struct matching *matching,
                                             const struct filters *filters, struct selection *selections[SIDE_COUNT]);
