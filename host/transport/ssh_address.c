#include "host/transport/ssh_address.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define URI_PREFIX "ssh://"

static bool is_inert(const char *name, const char *forbidden) {
    for (const char *c = name; *c; c++)
        if (g_ascii_iscntrl(*c) || strchr(forbidden, *c))
            return false;
    return *name != '\0' && *name != '-';
}

static struct error *split_host_and_port(const char *text, struct ssh_address *address) {
    const char *colon = strchr(text, ':');
    if (*text == '[') {
        const char *close = strchr(text, ']');
        if (!close || (close[1] != '\0' && close[1] != ':'))
            return error_new("its brackets do not enclose the host");
        address->host = g_strndup(text + 1, (gsize)(close - text - 1));
        colon = close[1] ? close + 1 : NULL;
    } else {
        if (colon && strchr(colon + 1, ':'))
            colon = NULL; /* a bare IPv6 address */
        address->host = colon ? g_strndup(text, (gsize)(colon - text)) : g_strdup(text);
    }
    if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT16, NULL, NULL))
        return error_new("its port is not a number from 1 to 65535");
    address->port = colon ? g_strdup(colon + 1) : NULL;
    return NULL;
}

static struct error *parse(const char *text, struct ssh_address *address) {
    bool is_uri = g_str_has_prefix(text, URI_PREFIX);
    g_autofree char *rest = g_strdup(is_uri ? text + strlen(URI_PREFIX) : text);
    if (is_uri && g_str_has_suffix(rest, "/"))
        rest[strlen(rest) - 1] = '\0';

    const char *at = strrchr(rest, '@');
    if (at) {
        address->user = is_uri ? g_uri_unescape_segment(rest, at, NULL) : g_strndup(rest, (gsize)(at - rest));
        /* A backslash stays legal for DOMAIN\user, and a final dollar sign for machine accounts. */
        const char *dollar = address->user ? strchr(address->user, '$') : NULL;
        if (!address->user || !is_inert(address->user, "'`\";&<>|(){}") || (dollar && dollar[1]) ||
            g_str_has_suffix(address->user, "\\") || strstr(address->user, " -"))
            return error_new("that is not a valid user name");
    }
    TRY(split_host_and_port(at ? at + 1 : rest, address));
    if (!is_inert(address->host, is_uri ? " '`\"$\\;&<>|(){},/" : " '`\"$\\;&<>|(){},"))
        return error_new("that is not a valid host name");
    return NULL;
}

struct error *ssh_address_parse(const char *text, struct ssh_address **address) {
    AUTO(ssh_address) parsed = g_new0(struct ssh_address, 1);
    TRY(error_advise(error_wrap(parse(text, parsed), "bad target '%s'", text),
                     "write it as [USER@]HOST[:PORT], such as root@board, board:2222 or [fe80::1%%eth0]:22"));
    *address = STEAL(parsed);
    return NULL;
}

void ssh_address_destroy(struct ssh_address *address) {
    g_free(address->user);
    g_free(address->host);
    g_free(address->port);
    g_free(address);
}
