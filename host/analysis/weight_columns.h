/* The columns that say how heavy a row is. Every view has the same ones, so a script that reads one can read all. */
#pragma once

#include "host/analysis/selection.h"
#include "host/report/table.h"

/* What people see. Programs always get self and total alike, except with WEIGHTS_SELF. */
enum weight_layout {
    WEIGHTS_SELF,
    WEIGHTS_SELF_AND_TOTAL,
    WEIGHTS_SELF_FIRST,  /* self with its share, and total without */
    WEIGHTS_TOTAL_FIRST, /* the other way round */
    WEIGHTS_TOTAL,
};

void weights_add_columns(struct table *table, const struct selection *selection, enum weight_layout layout);
void weights_put(struct table *table, const struct selection *selection, enum weight_layout layout, struct weight self,
                 struct weight total);

/* Of the selected samples. */
double weight_percent(const struct selection *selection, struct weight weight);

/* "time", or the event's name: what a title says that the rows are ranked by. */
const char *weight_noun(const struct selection *selection);
