/* How near a mistyped name is to a real one. */
#pragma once

#include <stddef.h>

/* The fewest edits that turn `pattern` into some part of `name`, in any letter case. */
size_t edit_distance_to_part(const char *pattern, const char *name);

/* The most edits at which a name is still worth suggesting for `pattern`. */
size_t edit_distance_tolerance(const char *pattern);
