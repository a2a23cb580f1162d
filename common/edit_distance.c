#include "common/edit_distance.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_COMPARED_BYTES = 100
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t edit_distance_to_part(const char *pattern, const char *name) {
    size_t length = strnlen(pattern, MAX_COMPARED_BYTES);
    size_t costs[MAX_COMPARED_BYTES + 1];
    for (size_t i = 0; i <= length; i++)
        costs[i] = i;
    size_t best = length;
    for (; *name; name++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)pattern[i - 1]) != tolower((unsigned char)*name));
            diagonal = costs[i];
            costs[i] = least(replaced, least(costs[i], costs[i - 1]) + 1);
        }
        best = least(best, costs[length]);
    }
    return best;
}

size_t edit_distance_tolerance(const char *pattern) {
    return strnlen(pattern, MAX_COMPARED_BYTES) / 3;
}
