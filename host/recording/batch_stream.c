#include "host/recording/batch_stream.h"

#include <glib.h>
#include <zstd.h>

#include "common/cursor.h"
#include "common/frame.h"

enum {
    STEP_BYTES = 128 << 10
};

struct batch_stream {
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer compressed;
    struct buffer plain;
    bool zstd_holds_more;
};

struct batch_stream *batch_stream_create(void) {
    struct batch_stream *stream = g_new0(struct batch_stream, 1);
    stream->zstd = ZSTD_createDCtx();
    ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, STREAM_MAX_WINDOW_LOG);
    return stream;
}

void batch_stream_destroy(struct batch_stream *stream) {
    ZSTD_freeDCtx(stream->zstd);
    buffer_deinit(&stream->plain);
    g_free(stream);
}

void batch_stream_feed(struct batch_stream *stream, const uint8_t *bytes, size_t size) {
    stream->compressed = (ZSTD_inBuffer){bytes, size, 0};
}

static struct error *decompress_step(struct batch_stream *stream) {
    ZSTD_outBuffer out = {buffer_reserve(&stream->plain, STEP_BYTES), STEP_BYTES, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->compressed);
    if (ZSTD_isError(result))
        return error_new("its samples do not decompress: %s", ZSTD_getErrorName(result));
    stream->plain.size += out.pos;
    stream->zstd_holds_more = out.pos == out.size;
    return NULL;
}

struct error *batch_stream_next(struct batch_stream *stream, const uint8_t **batch, size_t *size) {
    for (;;) {
        struct cursor cursor = cursor_over(stream->plain.data, stream->plain.size);
        *size = (size_t)cursor_uint(&cursor, 4);
        if (*size > BATCH_MAX_BYTES)
            return error_new("a batch of samples claims %zu bytes, and the limit is %d", *size, BATCH_MAX_BYTES);
        *batch = cursor_bytes(&cursor, *size);
        if (!cursor.failed) {
            buffer_consume(&stream->plain, stream->plain.size - cursor.left);
            return NULL;
        }
        *batch = NULL;
        if (stream->compressed.pos == stream->compressed.size && !stream->zstd_holds_more)
            return NULL;
        TRY(decompress_step(stream));
    }
}
