/* A module's .debug_frame, opened apart from the rest of its debug info. */
#pragma once

#include "host/object/object.h"

struct debug_frame;

/* Returns NULL if the module has none. Borrows nothing. */
struct debug_frame *debug_frame_open(struct object *object);

/* Accepts NULL. */
void debug_frame_destroy(struct debug_frame *debug_frame);

/* Passes NULL through. */
Dwarf_CFI *debug_frame_cfi(const struct debug_frame *debug_frame);
