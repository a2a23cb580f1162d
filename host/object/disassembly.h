/* Instructions as text, by an objdump: no library decodes as many instruction sets.
 *
 * The command is the user's choice or one of a fixed list. Nothing in a module or a recording becomes an argument. */
#pragma once

#include "host/object/code_excerpt.h"

struct decoded_instruction {
    uint64_t elf_addr;
    char *text;           /* with single spaces, but after the mnemonic; without the name of its target */
    uint64_t target_addr; /* the address that it ends with, if `target_end` is not 0 */
    size_t target_end;    /* where in `text` a name for that address belongs */
};

/* Decodes the ranges, which are as code_excerpt_write takes them, in one run. `objdump` is NULL to find one. Gives
 * struct decoded_instruction, in order; the array owns their text. */
MUST_USE struct error *disassemble(const struct object *object, const GArray *ranges, const char *objdump,
                                   GArray **instructions);
