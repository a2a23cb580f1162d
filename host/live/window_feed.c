#include "host/live/window_feed.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/eventfd.h>

#include "host/replay/window.h"

enum {
    PIPE_BYTES = 1 << 20, /* the most that any user may ask for: some seconds of samples */
    MAX_WAITING_WINDOWS = 16,
};

struct window_feed {
    int read_fd;
    int write_fd;
    char *write_path;
    int ready_fd;
    GAsyncQueue *windows;
    GThread *thread;
};

static struct error *replay_windows(struct window_feed *feed) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", feed->read_fd);
    const struct replay_options options = {0}; /* the recording names its search paths */
    AUTO(window_reader) reader = NULL;
    struct error *error = window_reader_open(path, &options, &reader);
    /* With no other reader left, a replay that fails makes the capture fail too, and not wait for room. */
    fd_close(&feed->read_fd);
    TRY(error);
    for (;;) {
        struct profile *window = NULL;
        TRY(window_reader_next(reader, &window));
        if (!window)
            return NULL;
        if (g_async_queue_length(feed->windows) >= MAX_WAITING_WINDOWS)
            profile_destroy(g_async_queue_try_pop(feed->windows));
        g_async_queue_push(feed->windows, window);
        eventfd_write(feed->ready_fd, 1);
    }
}

static void *run_thread(void *feed) {
    return replay_windows(feed);
}

static void destroy_window(void *window) {
    profile_destroy(window);
}

struct error *window_feed_create(struct window_feed **feed) {
    int fds[2];
    AUTO_CLOSE int ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ready_fd < 0 || pipe2(fds, O_CLOEXEC) < 0)
        return error_from_errno(errno, "cannot make a pipe");
    fcntl(fds[1], F_SETPIPE_SZ, PIPE_BYTES);
    *feed = g_new(struct window_feed, 1);
    **feed = (struct window_feed){.read_fd = fds[0],
                                  .write_fd = fds[1],
                                  .write_path = g_strdup_printf("/proc/self/fd/%d", fds[1]),
                                  .ready_fd = fd_steal(&ready_fd),
                                  .windows = g_async_queue_new_full(destroy_window)};
    (*feed)->thread = g_thread_new("replay", run_thread, *feed);
    return NULL;
}

struct error *window_feed_finish(struct window_feed *feed) {
    fd_close(&feed->write_fd);
    return feed->thread ? g_thread_join(STEAL(feed->thread)) : NULL;
}

void window_feed_destroy(struct window_feed *feed) {
    error_destroy(window_feed_finish(feed));
    g_async_queue_unref(feed->windows);
    fd_close(&feed->ready_fd);
    g_free(feed->write_path);
    g_free(feed);
}

const char *window_feed_path(const struct window_feed *feed) {
    return feed->write_path;
}

int window_feed_fd(const struct window_feed *feed) {
    return feed->ready_fd;
}

struct profile *window_feed_take(struct window_feed *feed) {
    eventfd_t count;
    eventfd_read(feed->ready_fd, &count);
    return g_async_queue_try_pop(feed->windows);
}
