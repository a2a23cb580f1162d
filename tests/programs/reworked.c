/* Spends known CPU times in four functions. Built with -DREWORKED it is the next version of the same program:
 *
 *              parse  compress  checksum  legacy_sort  validate
 *   first        20      40        20         20          -
 *   reworked     20      90        20          -         20      milliseconds, times the argument */
#include <stdlib.h>

#include "spin.h"

static double unit_s;

static NOINLINE void parse(void) {
    SPIN_FOR(20 * unit_s);
}

static NOINLINE void checksum(void) {
    SPIN_FOR(20 * unit_s);
}

#ifdef REWORKED
static NOINLINE void validate(void) {
    SPIN_FOR(20 * unit_s);
}

static NOINLINE void compress(void) {
    SPIN_FOR(90 * unit_s);
}
#else
static NOINLINE void legacy_sort(void) {
    SPIN_FOR(20 * unit_s);
}

static NOINLINE void compress(void) {
    SPIN_FOR(40 * unit_s);
}
#endif

static NOINLINE int store(void) {
    compress();
    checksum();
    return unit_s > 0;
}

int main(int argc, char **argv) {
    unit_s = (argc > 1 ? strtod(argv[1], NULL) : 1) / 1000;
    parse();
#ifdef REWORKED
    validate();
#else
    legacy_sort();
#endif
    return !store();
}
