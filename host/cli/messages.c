#include "host/cli/messages.h"

#include <glib.h>
#include <stdio.h>

#include "host/render/terminal.h"

/* Later lines are indented, so that quoted text cannot pass for a message of hostprof's. */
static void print_lines(const char *first_prefix, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = terminal_safe(*line);
        (void)fprintf(stderr, "%s%s\n", line == lines ? first_prefix : "    ", safe);
    }
}

void message_print(const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    print_lines("hostprof: ", text);
}

void message_print_with_remedy(const char *message, const char *remedy) {
    print_lines("hostprof: ", message);
    if (remedy)
        print_lines("  hint: ", remedy);
}

int message_print_error(struct error *error) {
    if (!error)
        return 0;
    message_print_with_remedy(error->message, error->remedy);
    int exit_status = error->exit_status;
    error_destroy(error);
    return exit_status;
}
