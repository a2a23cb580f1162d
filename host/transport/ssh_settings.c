#include "host/transport/ssh_settings.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>

#include "host/transport/command.h"
#include "host/transport/ssh_address.h"

static struct error *run_ssh(const struct ssh_address *address, const char *config_file, char **output) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ssh", "-G", "-T", NULL);
    if (config_file)
        g_strv_builder_add_many(builder, "-F", config_file, NULL);
    if (address->user)
        g_strv_builder_add_many(builder, "-l", address->user, NULL);
    if (address->port)
        g_strv_builder_add_many(builder, "-p", address->port, NULL);
    g_strv_builder_add_many(builder, "--", address->host, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_autofree char *complaint = NULL;
    g_autoptr(GError) failure = NULL;
    int wait_status;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
    if (!g_spawn_sync(NULL, argv, NULL, flags, NULL, NULL, output, &complaint, &wait_status, &failure))
        return error_advise(error_new("cannot run `ssh`, which resolves targets: %s", failure->message),
                            "install the OpenSSH client (on Debian: apt install openssh-client)");
    if (wait_status != 0) {
        g_autofree char *quote = command_quote_output(complaint);
        return error_advise(error_new("`ssh -G` cannot resolve %s: %s", address->host, quote),
                            "mend the target's name or the SSH configuration; OpenSSH 6.8 or later is needed");
    }
    return NULL;
}

struct error *ssh_settings_resolve(const char *target, const char *config_file, struct ssh_settings **settings) {
    AUTO(ssh_address) address = NULL;
    TRY(ssh_address_parse(target, &address));
    if (config_file && !g_str_equal(config_file, "none")) {
        int errnum = access(config_file, R_OK) < 0 ? errno : g_file_test(config_file, G_FILE_TEST_IS_DIR) ? EISDIR : 0;
        if (errnum)
            return error_advise(error_from_errno(errnum, "cannot read the SSH configuration %s", config_file),
                                "check the path given to --ssh-config");
    }
    g_autofree char *output = NULL;
    TRY(run_ssh(address, config_file, &output));
    return ssh_settings_parse(output, address->host, config_file, settings);
}

static const char *first_value(const struct ssh_settings *settings, const char *keyword) {
    GPtrArray *values = g_hash_table_lookup(settings->values, keyword);
    return values ? values->pdata[0] : NULL;
}

struct error *ssh_settings_parse(const char *output, const char *alias, const char *config_file,
                                 struct ssh_settings **settings) {
    AUTO(ssh_settings) parsed = g_new0(struct ssh_settings, 1);
    parsed->alias = g_strdup(alias);
    parsed->config_file = g_strdup(config_file);
    parsed->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *space = strchr(*line, ' ');
        if (!space)
            continue;
        *space = '\0';
        GPtrArray *values = g_hash_table_lookup(parsed->values, *line);
        if (!values) {
            values = g_ptr_array_new_with_free_func(g_free);
            g_hash_table_insert(parsed->values, g_strdup(*line), values);
        }
        g_ptr_array_add(values, g_strdup(space + 1));
    }

    parsed->host_name = first_value(parsed, "hostname");
    parsed->port = first_value(parsed, "port");
    parsed->user = first_value(parsed, "user");
    if (!parsed->host_name || !parsed->port || !parsed->user)
        return error_advise(error_new("`ssh -G` gave no host name, port and user for %s", alias),
                            "make sure that the `ssh` in PATH is OpenSSH's");
    *settings = STEAL(parsed);
    return NULL;
}

void ssh_settings_destroy(struct ssh_settings *settings) {
    g_hash_table_unref(settings->values);
    g_free(settings->alias);
    g_free(settings->config_file);
    g_free(settings);
}

bool ssh_settings_has(const struct ssh_settings *settings, const char *keyword) {
    return first_value(settings, keyword) != NULL;
}

const char *ssh_settings_text(const struct ssh_settings *settings, const char *keyword) {
    const char *value = first_value(settings, keyword);
    return g_strcmp0(value, "none") == 0 ? NULL : value;
}

bool ssh_settings_enabled(const struct ssh_settings *settings, const char *keyword) {
    const char *value = first_value(settings, keyword);
    return value && !g_str_equal(value, "no") && !g_str_equal(value, "false");
}

int ssh_settings_number(const struct ssh_settings *settings, const char *keyword, int fallback) {
    const char *value = first_value(settings, keyword);
    gint64 number;
    return value && g_ascii_string_to_signed(value, 10, 0, G_MAXINT, &number, NULL) ? (int)number : fallback;
}

/* OpenSSH takes home folders from the account database, not from $HOME. */
static const char *own_home(void) {
    const struct passwd *account = getpwuid(getuid());
    return account ? account->pw_dir : g_get_home_dir();
}

static char *token_value(const struct ssh_settings *settings, char token) {
    const char *local_host = g_get_host_name();
    switch (token) {
    case '%':
        return g_strdup("%");
    case 'C': {
        g_autofree char *text = g_strconcat(local_host, settings->host_name, settings->port, settings->user, NULL);
        return g_compute_checksum_for_string(G_CHECKSUM_SHA1, text, -1);
    }
    case 'd':
        return g_strdup(own_home());
    case 'h':
        return g_strdup(settings->host_name);
    case 'i':
        return g_strdup_printf("%u", getuid());
    case 'j':
        return g_strdup(ssh_settings_text(settings, "proxyjump") ?: "");
    case 'k':
        return g_strdup(ssh_settings_text(settings, "hostkeyalias") ?: settings->alias);
    case 'L':
        return g_strndup(local_host, strcspn(local_host, "."));
    case 'l':
        return g_strdup(local_host);
    case 'n':
        return g_strdup(settings->alias);
    case 'p':
        return g_strdup(settings->port);
    case 'r':
        return g_strdup(settings->user);
    case 'u':
        return g_strdup(g_get_user_name());
    default:
        return g_strdup_printf("%%%c", token);
    }
}

static char *expand(const struct ssh_settings *settings, const char *text, bool variables) {
    GString *result = g_string_new(NULL);
    for (const char *c = text; *c; c++) {
        const char *close = variables && g_str_has_prefix(c, "${") ? strchr(c, '}') : NULL;
        if (close) {
            g_autofree char *name = g_strndup(c + 2, (gsize)(close - c - 2));
            g_string_append(result, g_getenv(name) ?: "");
            c = close;
        } else if (c[0] == '%' && c[1]) {
            g_autofree char *value = token_value(settings, *++c);
            g_string_append(result, value);
        } else {
            g_string_append_c(result, *c);
        }
    }
    return g_string_free(result, FALSE);
}

static char *expand_tilde(const char *path) {
    if (*path != '~')
        return g_strdup(path);
    const char *rest = path + strcspn(path, "/");
    if (rest == path + 1)
        return g_strconcat(own_home(), rest, NULL);
    g_autofree char *user = g_strndup(path + 1, (gsize)(rest - path - 1));
    const struct passwd *account = getpwnam(user);
    return account ? g_strconcat(account->pw_dir, rest, NULL) : g_strdup(path);
}

char *ssh_settings_expand_tokens(const struct ssh_settings *settings, const char *text) {
    return expand(settings, text, false);
}

char *ssh_settings_expand_path(const struct ssh_settings *settings, const char *path) {
    g_autofree char *absolute = expand_tilde(path);
    return expand(settings, absolute, true);
}

char **ssh_settings_paths(const struct ssh_settings *settings, const char *keyword) {
    GPtrArray *values = g_hash_table_lookup(settings->values, keyword);
    GPtrArray *paths = g_ptr_array_new();
    for (guint i = 0; values && i < values->len; i++)
        if (!g_str_equal(values->pdata[i], "none"))
            g_ptr_array_add(paths, ssh_settings_expand_path(settings, values->pdata[i]));
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, FALSE);
}

/* `ssh -G` joins paths with spaces and quotes none, so a space inside a path looks like one between two. A word starts
 * a new path if it is absolute, or if the text so far names a file and the longer text does not. */
static bool starts_new_path(const char *so_far, const char *word) {
    if (*word == '/' || *word == '~')
        return true;
    g_autofree char *longer = g_strjoin(" ", so_far, word, NULL);
    return g_file_test(so_far, G_FILE_TEST_IS_REGULAR) && !g_file_test(longer, G_FILE_TEST_EXISTS);
}

char **ssh_settings_path_list(const struct ssh_settings *settings, const char *keyword) {
    g_auto(GStrv) words = g_strsplit(ssh_settings_text(settings, keyword) ?: "", " ", -1);
    char **paths = g_new0(char *, g_strv_length(words) + 1);
    size_t count = 0;
    for (char **word = words; *word; word++) {
        if (count == 0 || starts_new_path(paths[count - 1], *word)) {
            paths[count++] = expand_tilde(*word);
        } else {
            g_autofree char *so_far = paths[count - 1];
            paths[count - 1] = g_strjoin(" ", so_far, *word, NULL);
        }
    }
    return paths;
}
