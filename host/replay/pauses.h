/* Takes out of a profile what the program did not want measured: its pauses, and threads that asked to be ignored. */
#pragma once

#include <glib.h>

#include "host/profile/builder.h"

/* `pauses` holds struct profile_pause as the recording has them, in any order, and gets sorted. `is_ignored` is by
 * thread. The run's CPU time loses what the dropped samples stood for. */
void pauses_apply(GArray *pauses, const bool *is_ignored, struct profile_builder *builder);
