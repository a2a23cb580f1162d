/* Small ELF files for any machine, written from literal code and literal unwind tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TINY_TEXT_ADDR = 0x1000,
    TINY_TEXT_BYTES = 0x2000,
    TINY_FUNCTION_BYTES = 0x100,
    TINY_RETURN_OFFSET = 0x40, /* each function has a call that ends here; the rest is zeroes unless `code` says more */
    TINY_EXIDX_ADDR = TINY_TEXT_ADDR + TINY_TEXT_BYTES - TINY_FUNCTION_BYTES,
};

struct literal {
    const char *bytes;
    size_t size;
};

#define LITERAL(text) ((struct literal){text, sizeof(text) - 1})

/* The function with index N starts at tiny_addr(N). */
struct tiny_function {
    const char *name;
    struct literal cfi;    /* instructions that follow the ABI's state on entry, with factors of 1 and minus a word */
    struct literal code;   /* at its start */
    struct literal resume; /* after its call */
    uint32_t exidx;        /* the second word of its index entry, or 0 */
    bool is_thumb;
};

struct tiny_module {
    uint16_t machine;
    const struct tiny_function *functions; /* ends with one that has no name */
    bool has_symbols;
    bool first_is_entry;
    bool in_debug_frame;  /* not in .eh_frame */
    bool has_discarded;   /* the tables begin with an entry at address 0 that covers everything */
    struct literal extab; /* placed at TINY_EXIDX_ADDR - TINY_FUNCTION_BYTES */
};

static inline uint64_t tiny_addr(size_t index) {
    return TINY_TEXT_ADDR + index * TINY_FUNCTION_BYTES;
}

/* Writes a temporary file, which the caller removes, and returns its g_malloc'ed path. */
char *tiny_module_write(const struct tiny_module *module, uint64_t *text_offset);
