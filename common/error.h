/* The project's one error type.
 *
 * A fallible function returns `struct error *`, NULL for success, and gives its results through its last parameters.
 * The caller owns the error: it returns it, usually after adding context, or destroys it. A message says what failed
 * and why, in lower case with no full stop; the remedy says what to do. Either may quote untrusted text, so whoever
 * prints them makes them safe for a terminal. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Exit statuses that an error can ask for, as env(1) uses them. */
enum {
    EXIT_HOSTPROF_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct error {
    char *message;
    char *remedy; /* NULL if there is none */
    int errnum;   /* the errno behind it, or 0 */
    int exit_status;
};

MUST_USE struct error *error_new(const char *format, ...) PRINTF_LIKE(1);

/* "MESSAGE: strerror(errnum)". */
MUST_USE struct error *error_from_errno(int errnum, const char *format, ...) PRINTF_LIKE(2);

/* The next three change `error` and return it. They pass NULL through, so they can wrap a call that may succeed. */

/* Puts "CONTEXT: " before the message. */
MUST_USE struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the remedy, unless code nearer to the cause already has. */
MUST_USE struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);

MUST_USE struct error *error_with_status(struct error *error, int exit_status);

/* Returns `first` and destroys `second`; or returns `second` if `first` is NULL. */
MUST_USE struct error *error_keep_first(struct error *first, struct error *second);

/* Accepts NULL. */
void error_destroy(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        struct error *try_error = (call);                                                                              \
        if (try_error)                                                                                                 \
            return try_error;                                                                                          \
    } while (0)
