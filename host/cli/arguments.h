/* Command-line parsing that the subcommands share. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Takes the options out of `*argc` and `*argv`, whose first entry is the subcommand, and leaves the operands after it.
 * With --help, prints the help and sets `*helped`. `command` is what the user types for it, such as "hostprof pack".
 * Declare every value as G_OPTION_ARG_FILENAME: the other kinds refuse bytes that the locale cannot convert. */
MUST_USE struct error *arguments_parse(GOptionContext *context, const char *command, int *argc, char ***argv,
                                       bool *helped);

/* Adds each of the entries that was given to `words`, as "--name=value" or "--name", to be released with g_free. */
void arguments_spell(const GOptionEntry *entries, GPtrArray *words);

/* The next three name `option` in their errors. */

/* A whole number, which may end in K, M or G (of 1024, with or without "B" or "iB") if `is_size`. */
MUST_USE struct error *arguments_number(const char *option, const char *text, bool is_size, uint64_t minimum,
                                        uint64_t maximum, uint64_t *value);

/* A time such as "2.5", "2.5s", "300ms" or "2m". */
MUST_USE struct error *arguments_seconds(const char *option, const char *text, uint64_t *time_ns);

/* A number, with or without a percent sign. */
MUST_USE struct error *arguments_percent(const char *option, const char *text, unsigned maximum, double *percent);

/* Replaces a leading ~/ in the g_malloc'ed `*path`, which may be NULL: shells leave that alone after an equals sign. */
void arguments_expand_home(char **path);
