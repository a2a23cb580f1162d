#include "host/metric/table_lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct error *table_place_blame(struct table_place place, struct error *error) {
    return error_wrap(error, "%s:%u", place.path, place.line);
}

static struct error *check_characters(const char *start, const char *end) {
    if (!g_utf8_validate_len(start, (gsize)(end - start), NULL))
        return error_advise(error_new("this is not UTF-8 text"), "save the file as UTF-8");
    for (const char *at = start; at < end; at = g_utf8_next_char(at))
        if (*at != '\t' && g_unichar_iscntrl(g_utf8_get_char(at)))
            return error_new("there is a control character, U+%04X", g_utf8_get_char(at));
    return NULL;
}

static void append_words(GString *joined, const char *start, const char *end) {
    bool after_space = true;
    for (const char *at = start; at < end && !(after_space && *at == '#'); at = g_utf8_next_char(at)) {
        bool is_space = g_unichar_isspace(g_utf8_get_char(at));
        if (!is_space && after_space && joined->len)
            g_string_append_c(joined, ' ');
        if (!is_space)
            g_string_append_unichar(joined, g_utf8_get_char(at));
        after_space = is_space;
    }
}

static void finish_line(GString *joined, struct table_place place, GStringChunk *strings, GArray *lines) {
    if (!joined->len)
        return;
    struct table_line line = {place, g_string_chunk_insert(strings, joined->str)};
    g_array_append_val(lines, line);
    g_string_truncate(joined, 0);
}

struct error *table_lines_split(const char *path, const char *text, size_t size, GStringChunk *strings, GArray *lines) {
    if (size > METRIC_FILE_MAX_BYTES)
        return error_new("%s is larger than %d KB, the limit for a metric table", path, METRIC_FILE_MAX_BYTES / 1024);
    const char *text_end = text + size;
    const char *start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
    g_autoptr(GString) joined = g_string_new(NULL);
    struct table_place first = {path, 0};
    size_t first_indent = 0;
    for (struct table_place place = {path, 1}; start < text_end; place.line++) {
        const char *end = start;
        while (end < text_end && *end != '\n' && *end != '\r')
            end++;
        TRY(table_place_blame(place, check_characters(start, end)));
        size_t indent = strspn(start, " \t");
        if (start + indent < end && start[indent] != '#') {
            if (!joined->len || indent <= first_indent || joined->str[0] == '[') {
                finish_line(joined, first, strings, lines);
                first = place;
                first_indent = indent;
            }
            append_words(joined, start, end);
        }
        start = end == text_end ? end : end + 1 + (end[0] == '\r' && end[1] == '\n');
    }
    finish_line(joined, first, strings, lines);
    return NULL;
}
