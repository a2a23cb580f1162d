/* Child processes that the terminal's Ctrl-C does not reach: the local agent, a local shell, an SSH proxy.
 *
 * A child starts with every signal unblocked and at its default. It keeps the descriptors that this process inherited,
 * since a local program may be given /dev/fd/63 or a jobserver. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

struct child_plan {
    const char *const *argv; /* argv[0] is looked for in PATH */
    int program_fd;          /* the file to run instead of argv[0], or -1 */
    bool keep_terminal;      /* a new process group in this session, instead of a new session */
    bool end_with_parent;    /* SIGTERM when the calling thread ends */
};

/* `stdio` holds the child's descriptors 0, 1 and 2. A failed exec is an error with its errno. */
MUST_USE struct error *child_process_start(const struct child_plan *plan, const int stdio[3], pid_t *pid);

/* Reaps the child if it ends in time, and gives its status as waitpid(2) does. */
bool child_process_reap(pid_t pid, int timeout_ms, int *wait_status);

/* Gives the child `grace_ms` to end, then signals its process group, and reaps it. */
void child_process_end(pid_t pid, int grace_ms);

/* "exited with status 1" or "was killed by SIGSEGV". Free with g_free. */
char *child_process_describe_end(int wait_status);
