/* One line of progress on stderr, redrawn in place. It shows only on a terminal that hostprof is in the foreground of,
 * and only once the work has lasted long enough to need it. A zeroed struct is ready for use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct progress {
    uint64_t next_draw_ns;
    bool visible;
};

/* Cheap enough to call often. The text must be safe for a terminal. */
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2);

/* Erases the line. Call it before anything else is printed. */
void progress_clear(struct progress *progress);
