/* Usage: keeps_secret NUMBER. Stays busy with the complement of NUMBER all over its stack, in a register, and where a
 * frame-pointer walk takes it for a return address. The complement is in neither the file nor the command line. */
#include <stdint.h>
#include <stdlib.h>

#include "spin.h"

static NOINLINE void guard(volatile uint64_t *vault) {
    uint64_t secret = vault[1];
    for (double until_s = thread_cpu_s() + 0.2; thread_cpu_s() < until_s;) {
#ifdef __x86_64__
        __asm__ volatile("mov %0, %%rbp; mov $100000, %%ecx; 1: dec %%ecx; jnz 1b"
                         :
                         : "r"(vault), "r"(secret)
                         : "rbp", "rcx", "cc");
#else
        for (int step = 0; step < 100000; step++)
            __asm__ volatile("" : : "r"(secret));
#endif
    }
}

int main(int argc, char **argv) {
    volatile uint64_t vault[64];
    for (int i = 0; i < 64; i++)
        vault[i] = ~strtoull(argv[argc - 1], NULL, 0);
    guard(vault);
    return vault[0] == 0;
}
