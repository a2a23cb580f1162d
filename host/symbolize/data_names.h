/* The names of a module's variables, for the operands of its instructions. */
#pragma once

#include "host/object/object.h"

struct data_names;

/* Borrows `object`. */
struct data_names *data_names_create(struct object *object);
void data_names_destroy(struct data_names *names);

/* The g_malloc'ed name of the variable that holds the address, and where that starts; or NULL. */
char *data_names_find(const struct data_names *names, uint64_t elf_addr, uint64_t *start_addr);
