/* The counts and metrics that samples give: of some functions' own code, and of all that the filters select. */
#pragma once

#include "host/diff/trial.h"

/* Adds the trial's side of each. `of_key` has an array of changes for each function that wants them, and else NULL.
 * `of_selection`, which may be NULL, gets CPU time too. */
void sampled_changes_add(GArray *of_selection, GArray *const *of_key, uint32_t key_count, const struct trial *trial);
