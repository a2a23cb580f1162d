/* `hostprof report`: a recording to one view in one format. */
#pragma once

#include <stdio.h>

#include "common/error.h"

/* argv[0] is "report". */
MUST_USE struct error *report_command(int argc, char **argv);

/* Prints the text summary, as `hostprof report RECORDING` would. */
MUST_USE struct error *report_print_summary(const char *recording_path, FILE *out);
