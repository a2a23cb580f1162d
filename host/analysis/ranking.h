/* The self and total weight of each function, line or module in the selected samples.
 *
 * It takes one walk over the profile's own stacks, in a fifth of the memory that a call tree would need. */
#pragma once

#include <glib.h>

#include "host/analysis/selection.h"

typedef int key_comparison(const void *context, uint32_t a, uint32_t b);

/* Every key on a selected sample's stack, as struct key_weight, heaviest self weight first. `compare_keys` breaks ties;
 * with NULL the lower key comes first. A frame's key is below `key_count`, or PROFILE_NONE. */
GArray *ranking_of_keys(const struct selection *selection, const uint32_t *key_of_frame, uint32_t key_count,
                        key_comparison *compare_keys, const void *context);

GArray *ranking_of_functions(const struct selection *selection);
