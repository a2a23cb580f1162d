/* Prints the CPU nanoseconds of one task's begin and end, and then those of two readings of the clock. It uses the ITT
 * API if WITH_ITT is defined, and else hostprof.h. */
#include <stdio.h>

#include "spin.h"

#ifdef WITH_ITT
#include <ittnotify.h>
#else
#define HOSTPROF_DOMAIN "benchmark"
#include "agent/runtime/hostprof.h"
#endif

enum {
    PAIRS = 500000
};

int main(void) {
#ifdef WITH_ITT
    __itt_domain *domain = __itt_domain_create("benchmark");
    __itt_string_handle *name = __itt_string_handle_create("parse request");
#endif
    double start_s = thread_cpu_s();
    for (int i = 0; i < PAIRS; i++) {
#ifdef WITH_ITT
        __itt_task_begin(domain, __itt_null, __itt_null, name);
        __itt_task_end(domain);
#else
        HOSTPROF_TASK("parse request");
#endif
    }
    double middle_s = thread_cpu_s();
    struct timespec now;
    for (int i = 0; i < 2 * PAIRS; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%.2f %.2f\n", (middle_s - start_s) / PAIRS * 1e9, (thread_cpu_s() - middle_s) / PAIRS * 1e9);
    return 0;
}
