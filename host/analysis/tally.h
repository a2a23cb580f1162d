/* Amounts at numbered places, in several columns, that can be summed over any range of places.
 *
 * A call tree can have a million nodes and a run thirty counters, so there is no cell for each pair: memory grows with
 * the amounts added, and a sum takes two binary searches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tally;

struct tally *tally_create(size_t column_count);
void tally_destroy(struct tally *tally);

void tally_add(struct tally *tally, size_t column, uint32_t place, double amount);

/* Comes after the last amount, and before the first sum. */
void tally_close(struct tally *tally);

/* Adds what is at the places from `first` up to `end` to each column's entry in `sums`. */
void tally_sum(const struct tally *tally, uint32_t first, uint32_t end, double *sums);
