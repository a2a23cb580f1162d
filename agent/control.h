/* Puts the agent's control messages (proto/control.proto) in the outbox. */
#pragma once

#include "agent/outbox.h"
#include "proto/control.pb-c.h"

/* Program output and files wait while the backlog is above this, so that they never crowd out samples. */
enum {
    CONTROL_BULK_BACKLOG_BYTES = 128 << 10
};

static inline bool control_has_room(const struct outbox *outbox) {
    return outbox_backlog(outbox) < CONTROL_BULK_BACKLOG_BYTES;
}

/* `body` is the message that `kind` calls for, or NULL where that is Empty. */
void control_send(struct outbox *outbox, Hp__ToHost__BodyCase kind, ProtobufCMessage *body);

void control_send_input_written(struct outbox *outbox, size_t size);
void control_send_failure(struct outbox *outbox, const struct error *error);
