/* The whole run's times, counts and metrics, from the kernel's accounting and counters, which no filter can divide. */
#pragma once

#include "host/diff/trial.h"

/* Adds the trial's side of each. Where neither recording has several runs, `assumes_noise` gives what was counted
 * exactly the margin that docs/diff.md describes, in place of the spread between runs. */
void counted_changes_add(GArray *changes, const struct trial *trial, bool assumes_noise);
