/* Text from a target or a recording, made fit to show to a person. */
#pragma once

#include <glib.h>

/* Returns a g_malloc'ed copy that is valid UTF-8 and cannot steer a terminal or reorder a line. ASCII controls
 * (newlines and tabs too) and bytes that are not UTF-8 become \xNN; other controls, bidirectional ones included,
 * become \uNNNN. */
char *terminal_safe(const char *text);

/* Appends the same to `out`. */
void terminal_append_safe(GString *out, const char *text);
