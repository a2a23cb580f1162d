/* Comparisons of text, since the runtime has no C library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What follows `prefix` in `text`, or NULL if that begins otherwise. */
static inline const char *skip_prefix(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

static inline bool are_equal(const char *a, const char *b) {
    const char *rest = skip_prefix(a, b);
    return rest && !*rest;
}
