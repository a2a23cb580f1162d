/* Reads a recording's frames and checks them, without looking inside. */
#pragma once

#include "common/frame.h"
#include "common/memory.h"

struct frame_file;

/* Fails if the file is no recording, or is of a newer format. */
MUST_USE struct error *frame_file_open(const char *path, struct frame_file **file);
void frame_file_destroy(struct frame_file *file);
DEFINE_AUTO(frame_file)

/* The next frame, which lasts until the one after. `*found` is false at the end. Fails where the file is damaged. */
MUST_USE struct error *frame_file_next(struct frame_file *file, struct frame *frame, bool *found);

uint64_t frame_file_offset(const struct frame_file *file);
uint64_t frame_file_size(const struct frame_file *file);
