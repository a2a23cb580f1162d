/* `hostprof diff`: what changed between two recordings, and whether that is a regression. */
#pragma once

/* argv[0] is "diff". Returns the exit status. */
int diff_command(int argc, char **argv);
