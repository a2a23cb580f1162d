/* Spends its time in code that has no symbol or no file: `stub_calls plt` calls a tiny function of the C library
 * through its PLT stub, and `stub_calls vdso` reads the clock. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv) {
    int is_vdso = argc > 1 && strcmp(argv[1], "vdso") == 0;
    struct timespec now;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;) {
        for (int call = 0; call < 100000; call++) {
            if (is_vdso)
                clock_gettime(CLOCK_MONOTONIC, &now);
            else
                now.tv_sec = labs(call);
        }
    }
    return 0;
}
