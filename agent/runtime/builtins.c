/* The functions that a compiler may call of its own accord. Only the shared object has these, and keeps them hidden. */
#include <stddef.h>

void *memset(void *destination, int value, size_t size);
void *memcpy(void *destination, const void *source, size_t size);

void *memset(void *destination, int value, size_t size) {
    for (volatile char *to = destination; size--;)
        *to++ = (char)value;
    return destination;
}

void *memcpy(void *destination, const void *source, size_t size) {
    const char *from = source;
    for (volatile char *to = destination; size--;)
        *to++ = *from++;
    return destination;
}
