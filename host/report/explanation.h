/* What a flag means and what to try, for people. */
#pragma once

#include <glib.h>

struct explanation {
    char *key;     /* the metric's id with its type of core, or the heading of its column */
    char *heading; /* which metric, and which way it is off */
    char *meaning;
    char *advice; /* may be empty */
};

/* An array of struct explanation that owns their text. */
GArray *explanations_create(void);

/* Copies the text. Does nothing if there is one with that key. */
void explanations_add(GArray *explanations, const char *key, const char *heading, const char *meaning,
                      const char *advice);
