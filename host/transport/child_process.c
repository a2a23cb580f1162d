#include "host/transport/child_process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/memory.h"

enum {
    SIGNAL_GRACE_MS = 500,
    LONGEST_NAP_US = 10000
};

/* Runs between fork and exec, so it keeps to async-signal-safe calls. Returns only on failure, with errno set. */
static void become_child(const struct child_plan *plan, const int stdio[3]) {
    if ((plan->keep_terminal ? setpgid(0, 0) : setsid()) < 0)
        return;
    if (plan->end_with_parent)
        prctl(PR_SET_PDEATHSIG, SIGTERM);

    struct sigaction standard = {.sa_handler = SIG_DFL};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &standard, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* Copying first keeps a source that is itself 0, 1 or 2 from being overwritten. */
    int copies[3];
    for (int fd = 0; fd < 3; fd++)
        copies[fd] = fcntl(stdio[fd], F_DUPFD_CLOEXEC, 3);
    for (int fd = 0; fd < 3; fd++)
        if (copies[fd] >= 0 && dup2(copies[fd], fd) < 0)
            return;

    if (plan->program_fd >= 0)
        fexecve(plan->program_fd, (char *const *)plan->argv, environ);
    else
        execvp(plan->argv[0], (char *const *)plan->argv);
}

struct error *child_process_start(const struct child_plan *plan, const int stdio[3], pid_t *pid) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(errno, "cannot create a pipe");
    AUTO_CLOSE int failure_in = ends[0];
    AUTO_CLOSE int failure_out = ends[1];

    pid_t child = fork();
    if (child < 0)
        return error_from_errno(errno, "cannot start %s", plan->argv[0]);
    int errnum = 0;
    if (child == 0) {
        become_child(plan, stdio);
        errnum = errno;
        _exit(write(failure_out, &errnum, sizeof errnum) < 0 ? EXIT_HOSTPROF_FAILED : EXIT_CANNOT_RUN);
    }

    fd_close(&failure_out);
    if (TEMP_FAILURE_RETRY(read(failure_in, &errnum, sizeof errnum)) > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        return error_from_errno(errnum, "cannot run %s", plan->argv[0]);
    }
    *pid = child;
    return NULL;
}

bool child_process_reap(pid_t pid, int timeout_ms, int *wait_status) {
    uint64_t deadline_ns = clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    *wait_status = 0;
    for (gulong nap_us = 100;; nap_us = MIN(nap_us * 3 / 2, LONGEST_NAP_US)) {
        if (waitpid(pid, wait_status, WNOHANG) != 0)
            return true;
        if (clock_now_ns() >= deadline_ns)
            return false;
        g_usleep(nap_us);
    }
}

void child_process_end(pid_t pid, int grace_ms) {
    int wait_status;
    if (child_process_reap(pid, grace_ms, &wait_status))
        return;
    kill(-pid, SIGTERM);
    kill(-pid, SIGCONT);
    if (child_process_reap(pid, SIGNAL_GRACE_MS, &wait_status))
        return;
    kill(-pid, SIGKILL);
    child_process_reap(pid, SIGNAL_GRACE_MS, &wait_status);
}

char *child_process_describe_end(int wait_status) {
    if (!WIFSIGNALED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    const char *name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? g_strdup_printf("was killed by SIG%s", name)
                : g_strdup_printf("was killed by signal %d", WTERMSIG(wait_status));
}
