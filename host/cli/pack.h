/* `hostprof pack`: a recording with every file that its reports read inside it. */
#pragma once

#include "common/error.h"

/* argv[0] is "pack". */
MUST_USE struct error *pack_command(int argc, char **argv);
