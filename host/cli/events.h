/* `hostprof events`: the events that a target knows, and which of them open. */
#pragma once

#include "common/error.h"

MUST_USE struct error *events_command(int argc, char **argv);
