/* Rules from the exception tables of 32-bit ARM: .ARM.exidx and .ARM.extab.
 *
 * They describe a function's whole frame, so they hold at its calls, but not in its prologue or epilogue. */
#pragma once

#include "host/unwind/image.h"
#include "host/unwind/rule.h"

/* Fills in a zeroed rule, or leaves it so and returns false. */
bool exidx_find_rule(const struct image *image, uint64_t elf_addr, struct unwind_rule *rule);
