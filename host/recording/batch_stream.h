/* Cuts the agent's zstd stream back into batches, holding no more than one of them decompressed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/memory.h"

struct batch_stream;

struct batch_stream *batch_stream_create(void);
void batch_stream_destroy(struct batch_stream *stream);
DEFINE_AUTO(batch_stream)

/* Gives it the stream's next bytes, which must last until batch_stream_next has no more. */
void batch_stream_feed(struct batch_stream *stream, const uint8_t *bytes, size_t size);

/* The next packed Batch, which lasts until the next call. `*batch` is NULL when it needs feeding. */
MUST_USE struct error *batch_stream_next(struct batch_stream *stream, const uint8_t **batch, size_t *size);
