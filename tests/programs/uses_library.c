/* With -DLIBRARY, a shared library that burns CPU time. Without, a program that calls it. */
#include <stdio.h>
#include <time.h>

unsigned long burn_in_library(void);

#ifdef LIBRARY
unsigned long burn_in_library(void) {
    volatile unsigned long sum = 0;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;)
        for (int i = 0; i < 1000000; i++)
            sum += (unsigned long)i;
    return sum;
}
#else
int main(void) {
    return printf("%s\n", burn_in_library() ? "burnt" : "idle") < 0;
}
#endif
