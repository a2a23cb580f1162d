/* The stubs through which a module calls into others. They have no symbols, and each linker lays them out in its own
 * way, so each is decoded: it jumps through a slot, and the slot's relocation names the function. */
#pragma once

#include <libelf.h>
#include <stdint.h>

struct plt_stub {
    const char *symbol;     /* mangled, and the file's; NULL if the slot is filled by a resolver in the module */
    uint64_t resolver_addr; /* then that one's address, where the indirect function's symbol is */
};

struct plt;

/* Borrows `elf`. Decodes nothing before an address within a PLT section is asked about. */
struct plt *plt_create(Elf *elf);
void plt_destroy(struct plt *plt);

/* NULL if the address is in no stub. */
const struct plt_stub *plt_find(struct plt *plt, uint64_t elf_addr);
