/* The names of a module's variables, for the operands of its instructions and for its locks. */
#pragma once

#include "host/object/object.h"

struct data_names;

/* Borrows `object`. */
struct data_names *data_names_create(struct object *object);
void data_names_destroy(struct data_names *names);

/* The g_malloc'ed name of the variable that holds the address, and where that starts; or NULL. */
char *data_names_find(const struct data_names *names, uint64_t elf_addr, uint64_t *start_addr);

/* The size of that variable, or 0. */
uint64_t data_names_size_bytes(const struct data_names *names, uint64_t elf_addr);

/* The address that lies `distance_bytes` past the start of the executable mapping with that file offset. Returns
 * whether one of the module's writable segments holds it, as it does .bss. */
bool data_names_locate(struct object *object, uint64_t code_file_offset, uint64_t distance_bytes, uint64_t *elf_addr);
