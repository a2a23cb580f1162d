/* The command that repeats a recording's run with another analysis. */
#pragma once

#include <glib.h>

#include "host/profile/profile.h"

/* Returns g_malloc'ed text for a shell. */
char *rerun_command(const struct profile *profile, const char *analysis);

/* Whether the run had --env options, whose values no recording holds. The command takes them from the shell. */
bool rerun_needs_environment(const struct profile *profile);
