/* `hostprof report`: a recording to one view in one format. */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "host/cli/page_options.h"
#include "host/cli/settings.h"

/* argv[0] is "report". */
MUST_USE struct error *report_command(int argc, char **argv);

/* Prints the text summary, as `hostprof report RECORDING` would, and writes the HTML report beside the recording. A
 * failure to write that is only a warning. */
MUST_USE struct error *report_after_run(const char *recording_path, struct page_options page,
                                        const struct settings *settings, FILE *out);
