/* What a flag means and what to try, for people. */
#pragma once

#include <glib.h>

struct explanation {
    char *heading; /* which metric, and its threshold */
    char *meaning;
    char *advice; /* may be empty */
};

/* An array of struct explanation that owns their text. */
GArray *explanations_create(void);

/* Copies the text. Does nothing if there is one with that heading. */
void explanations_add(GArray *explanations, const char *heading, const char *meaning, const char *advice);
