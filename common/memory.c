#include "common/memory.h"

#include <stdint.h>
#include <stdio.h>

static void *checked(void *allocation) {
    if (!allocation) {
        (void)fputs("hostprof: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void *memory_zeroed(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size));
}

void *memory_resize(void *items, size_t count, size_t size) {
    return checked(count > SIZE_MAX / size ? NULL : realloc(items, (count ? count : 1) * size));
}

void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size) {
    if (items && needed <= *capacity)
        return items;
    *capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
    return memory_resize(items, *capacity, size);
}

char *memory_vprintf(const char *format, va_list args) {
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *memory_printf(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = memory_vprintf(format, args);
    va_end(args);
    return text;
}
