/* Answers the host's Fetch requests in order, a chunk at a time and only while the link has room. */
#pragma once

#include "agent/collect/collector.h"
#include "agent/control.h"

struct file_sender;

struct file_sender *file_sender_create(void);
void file_sender_destroy(struct file_sender *sender);

void file_sender_request(struct file_sender *sender, const Hp__Fetch *fetch);

bool file_sender_is_idle(const struct file_sender *sender);

void file_sender_pump(struct file_sender *sender, struct collector *collector, struct outbox *outbox);
