#include "host/cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

#define FIRST_DRAW_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

#define ERASE_LINE "\r\033[K"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

void progress_show(struct progress *progress, const char *format, ...) {
    uint64_t now_ns = clock_now_ns();
    if (!progress->next_draw_ns)
        progress->next_draw_ns = now_ns + FIRST_DRAW_NS;
    if (now_ns < progress->next_draw_ns)
        return;
    progress->next_draw_ns = now_ns + REDRAW_NS;
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    (void)fprintf(stderr, ERASE_LINE WRAP_OFF "%s" WRAP_ON, text);
    progress->visible = true;
}

void progress_clear(struct progress *progress) {
    if (progress->visible)
        (void)fputs(ERASE_LINE, stderr);
    *progress = (struct progress){0};
}
