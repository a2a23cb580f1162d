/* A synthetic profile of a CPU with the generic table, whose metrics can be worked out by eye.
 *
 *   ms  thread  stack                  cycles  instructions  loads  L1 misses  TLB misses  LLC misses  (millions)
 *  600  app     main|solve|gather#5       600           100     50         10           1           1
 *  360  worker  main|solve|multiply#9     360           720    100          1           0           0
 *   30  app     main|rare#3                30            20     10          0         0.1        0.25
 *   10  app     main|blip#4                 1           0.5      0          0           0           0
 *
 * Branch misses never got onto the PMU. */
#pragma once

#include "tests/unit/profile/synthetic_profile.h"

/* Only "general" and "memory" have samples of the counters, and only "memory" has LLC misses over time. */
struct synthetic counted_begin(const char *analysis);

/* Adds a counter that ran for `coverage_percent` of the time. Returns its event, if it has a `count_per_sample`. */
uint16_t counted_add_counter(struct synthetic *synthetic, struct profile_counter counter, unsigned coverage_percent);

void counted_add_samples(struct synthetic *synthetic, struct profile_sample sample, const char *stack, uint64_t count);
