/* Stands between a recorder and its program for turns.py, since perf takes a stopped child for one that has ended.
 *
 *   launcher FILE PROGRAM [ARG...]
 *
 * FILE gets a line with the program's process group, and at the end one with its CPU time in seconds. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

int main(int argc, char **argv) {
    FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    pid_t program = fork();
    if (program == 0) {
        setpgid(0, 0);
        dprintf(fileno(out), "%d\n", getpid());
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    int status = 1;
    struct rusage usage;
    if (wait4(program, &status, 0, &usage) == program)
        fprintf(out, "%f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime));
    return fclose(out) != 0 || status != 0;
}
