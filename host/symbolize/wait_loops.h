/* Tells the wait loops of a stripped OpenMP runtime from its other functions, by x86's `pause` instruction. Other
 * architectures' runtimes have no such mark. */
#pragma once

#include "host/object/object.h"

/* Whether the module is such a runtime, for x86. */
bool wait_loops_can_be_told(struct object *object);

bool wait_loops_are_in(Elf *elf, uint64_t start_addr, uint64_t end_addr);
