#include "host/report/function_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Whether `text` is only what may follow a parameter list. */
static bool is_qualifiers(const char *text) {
    return text[strspn(text, " &abcdefghijklmnopqrstuvwxyz")] == '\0' || g_str_has_prefix(text, " [clone ");
}

static bool follows_operator(const char *name, const char *at) {
    size_t length = strlen("operator");
    return (size_t)(at - name) >= length && memcmp(at - length, "operator", length) == 0;
}

char *function_name_without_parameters(const char *name) {
    const char *close = strrchr(name, ')');
    if (!close || !is_qualifiers(close + 1))
        return g_strdup(name);
    size_t depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0)
            return follows_operator(name, at) ? g_strdup(name) : g_strndup(name, at - name);
    }
    return g_strdup(name);
}

char *function_name_without_templates(const char *name, const char *replacement) {
    GString *out = g_string_new(NULL);
    size_t depth = 0;
    for (const char *at = name; *at;) {
        /* The angle brackets of "operator<<" and "->" nest nothing. Nor does Rust's leading "<T as Trait>", which is
         * the only place that names the type. */
        size_t literal = follows_operator(name, at) ? strspn(at, "<>=-") : g_str_has_prefix(at, "->") ? 2 : 0;
        if (!literal && *at == '<' && at != name) {
            if (depth++ == 0)
                g_string_append(out, replacement);
            at++;
        } else if (!literal && *at == '>' && depth) {
            depth--;
            at++;
        } else {
            literal = MAX(literal, 1);
            if (!depth)
                g_string_append_len(out, at, (gssize)literal);
            at += literal;
        }
    }
    if (depth)
        g_string_assign(out, name);
    return g_string_free(out, FALSE);
}
