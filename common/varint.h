/* Writes LEB128 numbers, which cursor_varint of common/cursor.h reads. */
#pragma once

#include <stdint.h>

/* Takes up to 10 bytes, and returns the place after them. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}
