/* Allocation for code that cannot use GLib, and scope guards for everyone.
 *
 * As in GLib, running out of memory aborts, so sizes that come from a peer or a file are checked against a limit
 * before they get here. Everything returned is released with free(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

void *memory_zeroed(size_t count, size_t size) __attribute__((malloc));
void *memory_resize(void *items, size_t count, size_t size);
char *memory_printf(const char *format, ...) __attribute__((malloc, format(printf, 1, 2)));
char *memory_vprintf(const char *format, va_list args) __attribute__((malloc, format(printf, 1, 0)));

/* Makes room for `needed` items in a growing array, at least doubling `*capacity` when it has to grow. */
void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size);

static inline void memory_free_guarded(void *pointer) {
    free(*(void **)pointer);
}

/* Closes `*fd` unless it is negative, and sets it to -1. */
static inline void fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Takes a descriptor away from its guard. */
static inline int fd_steal(int *fd) {
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define AUTO_FREE CLEANUP(memory_free_guarded)
#define AUTO_CLOSE CLEANUP(fd_close)

/* After `DEFINE_AUTO(noun)`, a variable declared as `AUTO(noun) x = NULL` is a `struct noun *` that is passed to
 * noun_destroy, unless NULL, when it leaves scope. */
#define DEFINE_AUTO(noun)                                                                                              \
    static inline void noun##_destroy_guarded(struct noun **pointer) {                                                 \
        if (*pointer)                                                                                                  \
            noun##_destroy(*pointer);                                                                                  \
    }
#define AUTO(noun) CLEANUP(noun##_destroy_guarded) struct noun *

/* Takes a pointer away from its guard. */
#define STEAL(pointer)                                                                                                 \
    __extension__({                                                                                                    \
        __typeof__(pointer) stolen_pointer = (pointer);                                                                \
        (pointer) = NULL;                                                                                              \
        stolen_pointer;                                                                                                \
    })
