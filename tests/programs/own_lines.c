/* Spins in an inlined function, and prints "FUNCTION LINE" for each frame that it knows to be on the stack then:
 *
 *     main -> outer -> middle (inlined) -> spin (inlined)
 *
 * It runs for the CPU seconds given (0.2 by default). */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

/* Macros, so that each note and the code that it is about are on one line. */
#define ON_THIS_LINE(line, code)                                                                                       \
    do {                                                                                                               \
        (line) = __LINE__;                                                                                             \
        code;                                                                                                          \
    } while (0)
#define CHURN()                                                                                                        \
    do {                                                                                                               \
        for (int step = 0; step < 3000000; step++)                                                                     \
            state = state * 3 + 1;                                                                                     \
    } while (0)

static volatile unsigned state;
static volatile int spin_line;
static volatile int middle_line;
static volatile int outer_line;
static volatile int main_line;

INLINED void spin(void) {
    ON_THIS_LINE(spin_line, CHURN());
}

INLINED void middle(void) {
    ON_THIS_LINE(middle_line, spin());
}

/* The constant argument invites the compiler to make a clone with a suffix. */
static __attribute__((noinline)) void outer(int rounds) {
    for (int round = 0; round < rounds; round++)
        ON_THIS_LINE(outer_line, middle());
}

int main(int argc, char **argv) {
    double wanted_s = argc > 1 ? strtod(argv[1], NULL) : 0.2;
    for (clock_t start = clock(); (double)(clock() - start) < wanted_s * CLOCKS_PER_SEC;)
        ON_THIS_LINE(main_line, outer(3));
    printf("spin %d\nmiddle %d\nouter %d\nmain %d\n", spin_line, middle_line, outer_line, main_line);
    return 0;
}
