/* `hostprof top`: a live view of a run, which keeps no recording. */
#pragma once

/* Returns the exit status. */
int top_command(int argc, char **argv);
