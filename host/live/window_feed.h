/* Replays a run on a thread of its own while it is being captured, so that indexing a large binary delays neither the
 * link nor the keyboard. The recording goes through a pipe, and is never stored. */
#pragma once

#include "host/replay/replay.h"

struct window_feed;

MUST_USE struct error *window_feed_create(struct window_feed **feed);

/* The capture must have closed the recording. */
void window_feed_destroy(struct window_feed *feed);
DEFINE_AUTO(window_feed)

/* Where the capture is to write its recording. */
const char *window_feed_path(const struct window_feed *feed);

/* Readable while a window waits. */
int window_feed_fd(const struct window_feed *feed);

/* The oldest window that waits, which the caller destroys; or NULL. */
struct profile *window_feed_take(struct window_feed *feed);

/* After the capture has closed the recording: waits for the last window, and says what stopped the replay early. */
MUST_USE struct error *window_feed_finish(struct window_feed *feed);
