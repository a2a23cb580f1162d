/* Spends CPU time in one function, page faults in a second, and time in the kernel in a third. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum {
    PAGE_BYTES = 4096,
    PAGE_COUNT = 256
};

static NOINLINE void compute(void) {
    SPIN_FOR(0.2)
}

static NOINLINE void fault_pages(void) {
    for (int round = 0; round < 20; round++) {
        volatile char *pages = mmap(NULL, PAGE_COUNT * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int page = 0; page < PAGE_COUNT; page++)
            pages[page * PAGE_BYTES] = 1;
        munmap((void *)pages, PAGE_COUNT * PAGE_BYTES);
    }
}

static NOINLINE int read_zeroes(void) {
    static char bytes[16 * PAGE_BYTES];
    int fd = open("/dev/zero", O_RDONLY);
    for (double until_s = thread_cpu_s() + 0.2; thread_cpu_s() < until_s;)
        for (int i = 0; i < 20; i++)
            if (read(fd, bytes, sizeof bytes) < 0)
                return 1;
    return 0;
}

int main(void) {
    compute();
    fault_pages();
    return read_zeroes() != 0;
}
