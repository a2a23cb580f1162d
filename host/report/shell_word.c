#include "host/report/shell_word.h"

#include <stdbool.h>

static bool is_printable(const char *word) {
    if (!g_utf8_validate(word, -1, NULL))
        return false;
    for (const char *at = word; *at; at = g_utf8_next_char(at))
        if (!g_unichar_isprint(g_utf8_get_char(at)))
            return false;
    return true;
}

void shell_word_append(GString *command, const char *word) {
    if (*word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@=")]) {
        g_string_append(command, word);
    } else if (is_printable(word)) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append(command, quoted);
    } else {
        /* A shell without $'...' reads this as plain quotes, which an escaped quote would end. */
        g_autofree char *escaped = g_strescape(word, NULL);
        g_autoptr(GString) inside = g_string_new(escaped);
        g_string_replace(inside, "'", "\\047", 0);
        g_string_append_printf(command, "$'%s'", inside->str);
    }
}
