/* Keeps its stack full of random bytes for SECONDS of CPU time, so that --raw-stacks outruns any slow link.
 * It prints its parent's pid, waits for FILE to appear, and removes it when done. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static NOINLINE void scramble(double seconds) {
    volatile uint64_t noise[2048];
    uint64_t state = 1;
    while (thread_cpu_s() < seconds)
        for (size_t i = 0; i < 100 * sizeof noise / sizeof *noise; i++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            noise[i % (sizeof noise / sizeof *noise)] = state;
        }
}

int main(int argc, char **argv) {
    if (argc != 3 || dprintf(STDOUT_FILENO, "%d\n", getppid()) < 0)
        return 2;
    while (access(argv[2], F_OK) != 0)
        usleep(10000);
    scramble(strtod(argv[1], NULL));
    return unlink(argv[2]);
}
