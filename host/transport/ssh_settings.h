/* What OpenSSH would use to reach a target, as `ssh -G` prints it.
 *
 * Keywords are in lower case. Strings that come back as `const` live as long as the settings. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/error.h"
#include "common/memory.h"

struct ssh_settings {
    char *alias;       /* the host as typed */
    char *config_file; /* for -F, or NULL */
    const char *host_name;
    const char *port;
    const char *user;
    GHashTable *values; /* keyword to GPtrArray of strings */
};

MUST_USE struct error *ssh_settings_resolve(const char *target, const char *config_file,
                                            struct ssh_settings **settings);

/* The second half of ssh_settings_resolve, given the output of `ssh -G`. */
MUST_USE struct error *ssh_settings_parse(const char *output, const char *alias, const char *config_file,
                                          struct ssh_settings **settings);

void ssh_settings_destroy(struct ssh_settings *settings);
DEFINE_AUTO(ssh_settings)

bool ssh_settings_has(const struct ssh_settings *settings, const char *keyword);

/* NULL if the keyword is absent or "none". */
const char *ssh_settings_text(const struct ssh_settings *settings, const char *keyword);

/* Whether the keyword is present and anything but "no" or "false". */
bool ssh_settings_enabled(const struct ssh_settings *settings, const char *keyword);

int ssh_settings_number(const struct ssh_settings *settings, const char *keyword, int fallback);

/* Replaces ssh_config(5)'s % tokens. Free with g_free. */
char *ssh_settings_expand_tokens(const struct ssh_settings *settings, const char *text);

/* The same, and also ${VARIABLE} and a leading ~ or ~USER. */
char *ssh_settings_expand_path(const struct ssh_settings *settings, const char *path);

/* The expanded paths of a keyword that has one a line, such as identityfile. Free with g_strfreev. */
char **ssh_settings_paths(const struct ssh_settings *settings, const char *keyword);

/* The paths of a keyword that has them all on one line, such as userknownhostsfile. Free with g_strfreev. */
char **ssh_settings_path_list(const struct ssh_settings *settings, const char *keyword);
