/* Where threads blocked and on what, as a threading run records it. How long they waited is in the switches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first argument of a system call that blocked. Only the stack tells whether it is an address or a descriptor. */
struct profile_wait_object {
    uint64_t argument;
    uint32_t process;
    uint32_t joined_thread; /* if the wait was for a thread to end, and then there is no argument; else PROFILE_NONE */

    /* Where it lies, if it is an address in a module's own data; else all NULL and 0. */
    const char *module;
    const char *symbol;    /* NULL if nothing names it */
    uint64_t offset_bytes; /* within the symbol; without one, the address in the module's file */
    uint64_t symbol_bytes;
};

/* What many waits have in common. */
struct profile_wait_site {
    uint32_t stack;    /* the leaf, kernel frames included; or PROFILE_NONE */
    uint32_t object;   /* or PROFILE_NONE */
    bool is_estimated; /* the stack is that of another wait of the thread, at the same instruction and stack depth */
};
