#include "common/io.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

struct error *io_write_all(int fd, const void *bytes, size_t size) {
    const char *next = bytes;
    while (size) {
        ssize_t written = write(fd, next, size);
        if (written >= 0) {
            next += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) { /* whoever shares the descriptor made it non-blocking */
            struct pollfd writable = {fd, POLLOUT, 0};
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            int errnum = errno;
            struct error *error = error_new("%s", strerror(errnum));
            error->errnum = errnum;
            return error;
        }
    }
    return NULL;
}
