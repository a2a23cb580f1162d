/* Code whose listing is known: a marked hot line, an inlined function, a cold part, and a line that faults pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum {
    ROUNDS = 100000,
    PAGE_BYTES = 4096,
    PAGES = 4096,
};

volatile unsigned listed_sink;

unsigned crunch(unsigned value, int argc);

static inline __attribute__((always_inline)) unsigned mix(unsigned value) {
    for (unsigned i = 0; i < ROUNDS; i++)
        value = (value ^ value >> 7) * 2654435761U + i; /* the inlined line */
    return value;
}

static __attribute__((cold, noinline)) void complain(void) {
    listed_sink = 0;
}

__attribute__((noinline)) unsigned crunch(unsigned value, int argc) {
    if (argc > 100) {
        complain(); /* the line that never runs */
        abort();
    }
    /* A comment has no code. */
    for (unsigned i = 0; i < 3 * ROUNDS; i++)
        value = (value ^ value >> 5) * 2246822519U + i; /* the hot line */
    listed_sink = value;
    return mix(value) + listed_sink; /* the line that inlines */
}

static __attribute__((noinline)) void touch(void) {
    volatile char *pages = mmap(NULL, (size_t)PAGES * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; pages != MAP_FAILED && i < PAGES; i++)
        pages[i * PAGE_BYTES] = 1; /* the line that faults */
}

int main(int argc, char **argv) {
    touch();
    clock_t end = clock() + (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC);
    while (clock() < end)
        listed_sink = crunch(listed_sink, argc); /* the line that calls */
    return 0;
}
