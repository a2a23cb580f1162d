/* Alternates between a function that reads all over 64 MB and one that keeps to its registers. They split the CPU
 * seconds given (1 by default) 4:1. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

#define TURN_S 0.1

enum {
    MEMORY_BYTES = 64 << 20,
    STEPS = 20000,
};

static volatile uint32_t state = 1;

static NOINLINE void scatter_over_memory(const volatile uint8_t *memory) {
    uint32_t x = state;
    for (int step = 0; step < STEPS; step++) {
        x = x * 1664525 + 1013904223;
        x += memory[x >> 6];
    }
    state = x;
}

static NOINLINE void spin_in_registers(void) {
    uint32_t x = state;
    for (int step = 0; step < 50 * STEPS; step++)
        x = (x ^ x >> 7) * 1664525 + 1013904223;
    state = x;
}

int main(int argc, char **argv) {
    uint8_t *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    /* QEMU's TLB holds 4 KB pages whatever their real size, and 16,384 page faults would miss it more often than the
     * scattering does. Pages never written would all be one page of zeroes, which fits a real cache. */
    madvise(memory, MEMORY_BYTES, MADV_HUGEPAGE);
    for (size_t offset = 0; offset < MEMORY_BYTES; offset += 4096)
        memory[offset] = 0;

    double end_s = thread_cpu_s() + (argc > 1 ? strtod(argv[1], NULL) : 1);
    while (thread_cpu_s() < end_s) {
        double start_s = thread_cpu_s();
        while (thread_cpu_s() < start_s + TURN_S)
            scatter_over_memory(memory);
        double turn_end_s = start_s + 1.25 * (thread_cpu_s() - start_s);
        while (thread_cpu_s() < turn_end_s)
            spin_in_registers();
    }
    return 0;
}
