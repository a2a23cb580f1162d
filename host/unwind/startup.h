/* Recognises the code that starts a process or a thread, where the tables do not mark it. */
#pragma once

#include "host/object/object.h"

enum startup_role {
    STARTUP_NONE,
    STARTUP_ENTRY,   /* nothing calls it */
    STARTUP_RUNTIME, /* the C library's, between an entry and the program's own first function */
    STARTUP_MAIN,
};

struct startup_functions;

/* Scans the symbol tables once. Borrows nothing. */
struct startup_functions *startup_functions_find(const struct object *object);

/* Accepts NULL. */
void startup_functions_destroy(struct startup_functions *functions);

enum startup_role startup_functions_role(const struct startup_functions *functions, uint64_t elf_addr);
