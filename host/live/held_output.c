#include "host/live/held_output.h"

#include <string.h>

enum {
    HELD_BYTES = 256 << 10,
    LAST_LINE_BYTES = 1024,
};

void held_output_deinit(struct held_output *output) {
    if (output->bytes)
        g_string_free(output->bytes, TRUE);
    g_free(output->last_line);
    *output = (struct held_output){0};
}

bool held_output_add(struct held_output *output, const void *bytes, size_t size) {
    if (!output->bytes)
        output->bytes = g_string_new(NULL);
    g_string_append_len(output->bytes, bytes, (gssize)size);
    return output->bytes->len >= HELD_BYTES;
}

/* The length of the sequence at `text` if it sets a colour, or clears the rest of the line as compilers do with each
 * colour; else 0. */
static size_t color_length(const char *text) {
    if (!g_str_has_prefix(text, "\033["))
        return 0;
    size_t end = 2 + strspn(text + 2, "0123456789;:");
    return text[end] == 'm' || text[end] == 'K' ? end + 1 : 0;
}

static void end_line(struct held_output *output, GString *line) {
    if (line->len) {
        g_free(output->last_line);
        output->last_line = g_strndup(line->str, MIN(line->len, LAST_LINE_BYTES));
    }
    g_string_truncate(line, 0);
}

/* Appends the start of `text` to both, and returns its length. */
static size_t append_piece(GString *safe, GString *line, const struct text_style *style, const char *text) {
    size_t length = color_length(text);
    if (length) {
        g_string_append_len(safe, text, (gssize)length);
    } else if (!*text) {
        g_string_append(safe, "\\x00");
    } else if (strchr("\n\r\t", *text)) {
        g_string_append_c(safe, *text);
        g_string_append(line, *text == '\t' ? " " : "");
    } else {
        length = 1 + strcspn(text + 1, "\n\r\t\033");
        g_autofree char *piece = g_strndup(text, length);
        g_autofree char *shown = text_display(style, piece);
        g_string_append(safe, shown);
        g_string_append(line, shown);
    }
    return MAX(length, 1);
}

char *held_output_take(struct held_output *output, const struct text_style *style, bool to_the_end) {
    GString *held = output->bytes;
    if (!held || !held->len)
        return g_strdup("");
    /* An unfinished line may end in half a character. A progress bar finishes its lines with a carriage return. */
    size_t size = held->len;
    while (!to_the_end && size && held->str[size - 1] != '\n' && held->str[size - 1] != '\r')
        size--;
    if (held->len - size >= HELD_BYTES)
        size = held->len;

    GString *safe = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t at = 0; at < size;) {
        if (held->str[at] == '\n' || held->str[at] == '\r')
            end_line(output, line);
        at += append_piece(safe, line, style, held->str + at);
    }
    end_line(output, line);
    if (to_the_end && held->str[size - 1] != '\n')
        g_string_append_c(safe, '\n');
    if (size)
        g_string_append(safe, "\033[0m");
    g_string_erase(held, 0, (gssize)size);
    return g_string_free(safe, FALSE);
}
