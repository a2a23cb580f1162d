/* Splits its CPU time 50:30:20 among three functions:
 *
 *     main -> first_phase  -> heavy, light
 *          -> second_phase -> medium
 *
 * It runs for the CPU seconds given (1 by default), then prints "FUNCTION SECONDS" for each of the three, as the
 * thread's CPU clock measured them. The parts alternate every few milliseconds, so that a change in the machine's
 * speed or load falls on all of them alike. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STEPS_PER_PERCENT 30000

#define NOINLINE __attribute__((noinline))

struct spent {
    double heavy_s;
    double medium_s;
    double light_s;
};

static volatile uint32_t state = 1;

/* A macro, so that the time is the function's own even where inlined frames are shown. */
#define SPIN(percent)                                                                                                  \
    do {                                                                                                               \
        uint32_t x = state;                                                                                            \
        for (int step = 0; step < (percent)*STEPS_PER_PERCENT; step++) {                                               \
            x ^= x << 13;                                                                                              \
            x ^= x >> 17;                                                                                              \
            x ^= x << 5;                                                                                               \
        }                                                                                                              \
        state = x;                                                                                                     \
    } while (0)

static NOINLINE void heavy(void) {
    SPIN(50);
}

static NOINLINE void medium(void) {
    SPIN(30);
}

static NOINLINE void light(void) {
    SPIN(20);
}

static double cpu_time_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static NOINLINE void first_phase(struct spent *spent) {
    double start_s = cpu_time_s();
    heavy();
    double middle_s = cpu_time_s();
    light();
    spent->light_s += cpu_time_s() - middle_s;
    spent->heavy_s += middle_s - start_s;
}

static NOINLINE void second_phase(struct spent *spent) {
    double start_s = cpu_time_s();
    medium();
    spent->medium_s += cpu_time_s() - start_s;
}

int main(int argc, char **argv) {
    double wanted_s = argc > 1 ? strtod(argv[1], NULL) : 1;
    struct spent spent = {0};
    while (spent.heavy_s + spent.medium_s + spent.light_s < wanted_s) {
        first_phase(&spent);
        second_phase(&spent);
    }
    printf("heavy %.6f\nmedium %.6f\nlight %.6f\n", spent.heavy_s, spent.medium_s, spent.light_s);
    return 0;
}
