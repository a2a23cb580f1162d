/* The terminal on stdout, taken over for a full-screen view, and given back as it was however hostprof ends.
 *
 * The view is on the alternate screen. There is one terminal and signal handlers must reach it, so its state is global.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

enum {
    SCREEN_FDS = 2
};

/* Whether stdout is a terminal that can do this. */
bool screen_is_possible(void);

/* Prepares, and changes nothing yet. */
MUST_USE struct error *screen_open(void);
void screen_close(void);

/* Sets the descriptors that become readable when screen_poll has news. */
void screen_watch(struct pollfd fds[SCREEN_FDS]);

/* Both may be called when there is nothing to do. Leaving is safe in a signal handler. */
void screen_enter(void);
void screen_leave(void);

struct screen_news {
    char keys[32]; /* as typed, without function keys */
    bool is_stale; /* it was resized, or someone else has drawn on it */
    bool wants_suspension;
};

/* Never waits. */
struct screen_news screen_poll(void);

/* Gives the terminal back and stops the process, as Ctrl-Z does. Returns once it has been continued. */
void screen_suspend(void);

size_t screen_rows(void);

/* Replaces what is shown with `lines`, as far as they fit. Before that, adds `scrollback` to the normal screen, where
 * it is seen afterwards. */
void screen_draw(const char *scrollback, const char *lines);
