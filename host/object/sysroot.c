#include "host/object/sysroot.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

char *sysroot_resolve(const char *sysroot, const char *path) {
    g_autoptr(GString) resolved = g_string_new(sysroot);
    while (resolved->len && resolved->str[resolved->len - 1] == '/')
        g_string_truncate(resolved, resolved->len - 1);
    size_t root_length = resolved->len;
    g_autofree char *pending = g_strdup(path);
    unsigned links = 0;
    for (const char *next = pending; *(next += strspn(next, "/"));) {
        size_t length = strcspn(next, "/");
        g_autofree char *part = g_strndup(next, length);
        next += length;
        size_t parent_length = resolved->len;
        if (strcmp(part, "..") == 0 && parent_length > root_length)
            g_string_truncate(resolved, (size_t)(strrchr(resolved->str, '/') - resolved->str));
        if (strcmp(part, "..") == 0 || strcmp(part, ".") == 0)
            continue;
        g_string_append_printf(resolved, "/%s", part);
        g_autofree char *target = g_file_read_link(resolved->str, NULL);
        if (!target)
            continue;
        if (++links > MAX_LINKS)
            return NULL;
        g_string_truncate(resolved, g_path_is_absolute(target) ? root_length : parent_length);
        char *rest = g_strconcat(target, next, NULL);
        g_free(pending);
        next = pending = rest;
    }
    return g_strdup(resolved->len ? resolved->str : "/");
}
