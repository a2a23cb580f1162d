/* hostprof's own words to the user, on stderr. All text is made safe for a terminal here. */
#pragma once

#include "common/error.h"

void message_print(const char *format, ...) PRINTF_LIKE(1);

/* `remedy` may be NULL or empty. */
void message_print_with_remedy(const char *message, const char *remedy);

/* Prints and destroys `error`, and returns the exit status that it asks for: 0 for NULL. */
int message_print_error(struct error *error);
