/* `hostprof clean`: removes what hostprof left on a target, or on this machine. */
#pragma once

#include "common/error.h"

/* argv[0] is "clean". */
MUST_USE struct error *clean_command(int argc, char **argv);
