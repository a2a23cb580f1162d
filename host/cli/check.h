/* `hostprof check`: what a target can measure, and how to unlock the rest. */
#pragma once

#include "common/error.h"

/* argv[0] is "check". */
MUST_USE struct error *check_command(int argc, char **argv);
