/* Bounds-checked reads in an ELF file's own byte order, for the parts of DWARF that libdw is not asked to decode. */
#pragma once

#include <string.h>

#include "common/cursor.h"

struct dwarf_cursor {
    struct cursor bytes;
    bool is_big_endian;
};

static inline struct dwarf_cursor dwarf_cursor_at(struct dwarf_cursor section, uint64_t offset) {
    cursor_bytes(&section.bytes, offset);
    return section;
}

/* Steps over `size` bytes, and returns a cursor over just those. */
static inline struct dwarf_cursor dwarf_cursor_take(struct dwarf_cursor *cursor, uint64_t size) {
    const uint8_t *start = cursor_bytes(&cursor->bytes, size);
    return (struct dwarf_cursor){{start, start ? size : 0, !start}, cursor->is_big_endian};
}

/* Fails for a size outside 1 to 8. */
static inline uint64_t dwarf_cursor_uint(struct dwarf_cursor *cursor, size_t size) {
    if (size < 1 || size > 8) {
        cursor_bytes(&cursor->bytes, SIZE_MAX);
        return 0;
    }
    uint64_t value = cursor_uint(&cursor->bytes, size);
    return cursor->is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint64_t dwarf_cursor_uleb(struct dwarf_cursor *cursor) {
    return cursor_varint(&cursor->bytes);
}

static inline int64_t dwarf_cursor_sleb(struct dwarf_cursor *cursor) {
    size_t before = cursor->bytes.left;
    uint64_t value = cursor_varint(&cursor->bytes);
    size_t bits = 7 * (before - cursor->bytes.left);
    if (bits > 0 && bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* The empty string on failure. */
static inline const char *dwarf_cursor_string(struct dwarf_cursor *cursor) {
    size_t length = cursor->bytes.left ? strnlen((const char *)cursor->bytes.next, cursor->bytes.left) : 0;
    const char *text = (const char *)cursor_bytes(&cursor->bytes, length + 1);
    return text ? text : "";
}
