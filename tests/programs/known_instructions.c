/* Runs the given number of millions of instructions in one loop, and few others. */
#include <stdlib.h>

#if defined(__aarch64__)
#define TWO_INSTRUCTION_LOOP "1: subs %0, %0, #1; b.ne 1b"
#elif defined(__x86_64__)
#define TWO_INSTRUCTION_LOOP "1: dec %0; jnz 1b"
#endif

static __attribute__((noinline)) void count_down(long turns) {
    __asm__ volatile(TWO_INSTRUCTION_LOOP : "+r"(turns) : : "cc");
}

int main(int argc, char **argv) {
    count_down((argc > 1 ? strtol(argv[1], NULL, 10) : 1) * 1000000 / 2);
    return 0;
}
