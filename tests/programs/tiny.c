/* The program of the recordings in tests/recordings. It needs no C library, so that a packed recording stays small:
 *
 *   aarch64-linux-gnu-gcc -O2 -g -static -nostdlib -ffile-prefix-map=$PWD=. tiny.c -o tiny */
static volatile unsigned long total;

static inline __attribute__((always_inline)) void add_up(unsigned long count) {
    for (unsigned long i = 0; i < count; i++)
        total += i;
}

static __attribute__((noinline)) void long_part(void) {
    add_up(30000000);
}

static __attribute__((noinline)) void short_part(void) {
    add_up(10000000);
}

void _start(void); /* NOLINT: the linker's name */

void _start(void) { /* NOLINT: the linker's name */
    long_part();
    short_part();
#ifdef __aarch64__
    __asm__ volatile("mov x0, 7; mov x8, 93; svc 0"); /* exit(7) */
#endif
    __builtin_trap();
}
