/* `hostprof PROGRAM` and `hostprof record PROGRAM`. Both print their own errors, and return the exit status. */
#pragma once

/* Records, then prints the summary. argv[0] is hostprof's own name. */
int profile_command(int argc, char **argv);

/* argv[0] is "record". */
int record_command(int argc, char **argv);
