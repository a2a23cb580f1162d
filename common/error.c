#include "common/error.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

struct error *error_new(const char *format, ...) {
    struct error *error = memory_zeroed(1, sizeof *error);
    va_list args;
    va_start(args, format);
    error->message = memory_vprintf(format, args);
    va_end(args);
    error->exit_status = EXIT_HOSTPROF_FAILED;
    return error;
}

struct error *error_from_errno(int errnum, const char *format, ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *what = memory_vprintf(format, args);
    va_end(args);
    struct error *error = error_new("%s: %s", what, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...) {
    if (!error)
        return NULL;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *context = memory_vprintf(format, args);
    va_end(args);
    AUTO_FREE char *cause = error->message;
    error->message = memory_printf("%s: %s", context, cause);
    return error;
}

struct error *error_advise(struct error *error, const char *format, ...) {
    if (!error || error->remedy)
        return error;
    va_list args;
    va_start(args, format);
    error->remedy = memory_vprintf(format, args);
    va_end(args);
    return error;
}

struct error *error_with_status(struct error *error, int exit_status) {
    if (error)
        error->exit_status = exit_status;
    return error;
}

struct error *error_keep_first(struct error *first, struct error *second) {
    if (!first)
        return second;
    error_destroy(second);
    return first;
}

void error_destroy(struct error *error) {
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}
