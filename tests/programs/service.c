/* A service to attach to: two busy threads, each in a function of its own, until it is killed or two minutes pass.
 * It prints its pid once both run. With an argument, it first waits for a line, then goes on in a child and exits. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile unsigned long work[2];

static __attribute__((noinline, noreturn)) void serve_requests(void) {
    for (;;)
        work[0] += 3;
}

static __attribute__((noinline, noreturn)) void *collect_garbage(__attribute__((unused)) void *unused) {
    for (;;)
        work[1] ^= 5;
}

int main(int argc, __attribute__((unused)) char **argv) {
    if (argc > 1 && (getchar() == EOF || fork() != 0))
        return 0;
    alarm(120);
    pthread_t thread;
    if (pthread_create(&thread, NULL, collect_garbage, NULL) != 0 || dprintf(STDOUT_FILENO, "%d\n", getpid()) < 0)
        return 1;
    serve_requests();
}
