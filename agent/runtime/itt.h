/* The collector behind Intel's ITT API. A program's libittnotify.a loads it, and hands it a table of function pointers
 * to fill in. The layouts are those of ittapi 3. */
#pragma once

#include "agent/runtime/system.h"

/* Up to a pthread_mutex_t, whose size depends on the architecture and the C library. */
struct itt_global {
    unsigned char magic[8];
    unsigned long version[3];
    long is_initialized;
    long mutex_state[2];
    void *rest[];
};

/* Each module that links libittnotify.a has a global of its own, and calls this once. */
RUNTIME_EXPORT void itt_api_init(struct itt_global *global, int groups) __asm__("__itt_api_init");
