/* The SSH wire format's integers and strings (RFC 4251), for key blobs and the ssh-agent protocol. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct wire_span {
    const guint8 *bytes;
    gsize size;
};

static inline struct wire_span wire_span_of(GBytes *bytes) {
    struct wire_span span;
    span.bytes = g_bytes_get_data(bytes, &span.size);
    return span;
}

/* Each `take` consumes the start of `from`, or returns false if that is too short. */
static inline bool wire_take(struct wire_span *from, gsize size, struct wire_span *taken) {
    if (size > from->size)
        return false;
    *taken = (struct wire_span){from->bytes, size};
    *from = (struct wire_span){from->bytes + size, from->size - size};
    return true;
}

static inline bool wire_take_u32(struct wire_span *from, guint32 *value) {
    struct wire_span taken;
    if (!wire_take(from, sizeof *value, &taken))
        return false;
    memcpy(value, taken.bytes, sizeof *value);
    *value = GUINT32_FROM_BE(*value);
    return true;
}

static inline bool wire_take_string(struct wire_span *from, struct wire_span *string) {
    guint32 size;
    return wire_take_u32(from, &size) && wire_take(from, size, string);
}

static inline void wire_put_u32(GByteArray *to, guint32 value) {
    value = GUINT32_TO_BE(value);
    g_byte_array_append(to, (const guint8 *)&value, sizeof value);
}

static inline void wire_put_string(GByteArray *to, struct wire_span string) {
    wire_put_u32(to, (guint32)string.size);
    g_byte_array_append(to, string.bytes, (guint)string.size);
}
