/* Gives every view something to show. In turn:
 *
 *     main -> descend (ten levels deep) -> count_primes -> is_prime (inlined)     0.3 CPU seconds
 *     main -> touch_pages                                                         4,000 page faults
 *     thread "worker": work -> churn                                              0.2 CPU seconds
 *     thread "sleeper": blocked for as long as the worker runs
 *     a child process "offspring": churn                                          0.1 CPU seconds */
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
    PAGES = 4000
};

static volatile unsigned sink;

static inline __attribute__((always_inline)) bool is_prime(unsigned number) {
    for (unsigned divisor = 2; divisor < number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

static NOINLINE void count_primes(double cpu_s) {
    while (thread_cpu_s() < cpu_s)
        for (unsigned number = 2; number < 5000; number++)
            sink += is_prime(number);
}

static NOINLINE void descend(int levels) {
    if (levels > 1)
        descend(levels - 1);
    else
        count_primes(0.3);
    sink++;
}

static NOINLINE void touch_pages(void) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *pages = mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * page_bytes, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        pages[i * page_bytes] = 1;
}

static NOINLINE void churn(double cpu_s) {
    while (thread_cpu_s() < cpu_s)
        for (int i = 0; i < 1000000; i++)
            sink++;
}

static void *work(void *unused) {
    prctl(PR_SET_NAME, "worker");
    churn(0.2);
    return unused;
}

static void *wait_for_worker(void *unused) {
    prctl(PR_SET_NAME, "sleeper");
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    return unused;
}

int main(void) {
    descend(10);
    touch_pages();

    pthread_t sleeper;
    pthread_create(&sleeper, NULL, wait_for_worker, NULL);
    pthread_join(sleeper, NULL);

    if (fork() == 0) {
        prctl(PR_SET_NAME, "offspring");
        churn(0.1);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
