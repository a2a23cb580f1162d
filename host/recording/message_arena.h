/* Unpacks one protobuf message at a time into reused memory of bounded size. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/memory.h"

struct message_arena;

struct message_arena *message_arena_create(void);
void message_arena_destroy(struct message_arena *arena);
DEFINE_AUTO(message_arena)

/* Returns a message that lasts until the next call, or NULL if the bytes are not one or it would take too much room. */
const void *message_arena_unpack(struct message_arena *arena, const ProtobufCMessageDescriptor *type,
                                 const uint8_t *bytes, size_t size);
