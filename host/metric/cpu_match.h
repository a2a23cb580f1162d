/* A table's `match` lines, such as "vendor=GenuineIntel family=6 model=0x6a,0x6c". Private to host/metric. */
#pragma once

#include "host/metric/table.h"

/* Sets `*closeness` to the number of conditions if `cpu` meets them all, and to 0 if not. */
MUST_USE struct error *cpu_match(const char *conditions, const struct metric_cpu *cpu, unsigned *closeness);

/* Reads a decimal or 0x number that is all of `text`. */
MUST_USE struct error *whole_number_parse(const char *text, uint64_t most, uint64_t *number);

/* Whether a list such as "0,4-7", of numbers up to `most`, has `number`. */
MUST_USE struct error *number_list_has(const char *list, uint64_t most, uint64_t number, bool *has);
