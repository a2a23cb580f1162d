/* How many tasks and frames of a program one run keeps, which bounds the memory of a report. Later ones are counted. */
#pragma once

enum {
    SPANS_PER_RUN = 8000000
};
