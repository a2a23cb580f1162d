#include "host/transport/ssh_host_key.h"

#include <string.h>

#include "host/transport/known_hosts.h"
#include "host/transport/terminal_prompt.h"

#define NO_CERTIFICATES "hostprof cannot check host certificates, so the @cert-authority line for it does not apply"

enum strictness {
    STRICT_YES,
    STRICT_ASK,
    STRICT_ACCEPT_NEW,
    STRICT_NO
};

/* What the server showed. */
struct shown_key {
    char *name; /* the host's, as known_hosts has it */
    const char *type;
    char *base64;
    char *fingerprint;
};

static void shown_key_deinit(struct shown_key *shown) {
    g_free(shown->name);
    ssh_string_free_char(shown->base64);
    ssh_string_free_char(shown->fingerprint);
}

static enum strictness strictness_of(const struct ssh_settings *settings) {
    const char *value = ssh_settings_text(settings, "stricthostkeychecking") ?: "ask";
    if (g_str_equal(value, "ask"))
        return STRICT_ASK;
    if (g_str_equal(value, "accept-new"))
        return STRICT_ACCEPT_NEW;
    return g_strv_contains((const char *[]){"false", "no", "off", NULL}, value) ? STRICT_NO : STRICT_YES;
}

static char *recorded_name(const struct ssh_settings *settings) {
    const char *alias = ssh_settings_text(settings, "hostkeyalias");
    if (alias || g_str_equal(settings->port, "22"))
        return g_strdup(alias ?: settings->host_name);
    return g_strdup_printf("[%s]:%s", settings->host_name, settings->port);
}

static GPtrArray *find_keys(const struct ssh_settings *settings, const char *name) {
    g_auto(GStrv) user_files = ssh_settings_path_list(settings, "userknownhostsfile");
    g_auto(GStrv) global_files = ssh_settings_path_list(settings, "globalknownhostsfile");
    GPtrArray *keys = known_hosts_find(user_files, name);
    g_ptr_array_extend_and_steal(keys, known_hosts_find(global_files, name));
    return keys;
}

static bool has_key_for_algorithm(const GPtrArray *keys, const char *algorithm) {
    const char *type = g_str_has_prefix(algorithm, "rsa-sha2-") ? "ssh-rsa" : algorithm;
    for (guint i = 0; i < keys->len; i++) {
        const struct known_key *key = keys->pdata[i];
        if (key->role == KNOWN_KEY_HOST && g_str_equal(key->type, type))
            return true;
    }
    return false;
}

char *ssh_host_key_algorithms(const struct ssh_settings *settings) {
    g_autofree char *name = recorded_name(settings);
    g_autoptr(GPtrArray) keys = find_keys(settings, name);
    g_auto(GStrv) algorithms = g_strsplit(ssh_settings_text(settings, "hostkeyalgorithms") ?: "", ",", -1);
    GString *list = g_string_new(NULL);
    for (int on_record = 1; on_record >= 0; on_record--)
        for (char **algorithm = algorithms; *algorithm; algorithm++)
            if (!strstr(*algorithm, "-cert-") && has_key_for_algorithm(keys, *algorithm) == on_record)
                g_string_append_printf(list, "%s%s", list->len ? "," : "", *algorithm);
    return g_string_free(list, FALSE);
}

static struct error *read_shown_key(ssh_session session, struct shown_key *shown) {
    ssh_key key = NULL;
    unsigned char *hash = NULL;
    size_t hash_size;
    if (ssh_get_server_publickey(session, &key) == SSH_OK &&
        ssh_pki_export_pubkey_base64(key, &shown->base64) == SSH_OK &&
        ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &hash_size) == SSH_OK) {
        shown->type = ssh_key_type_to_char(ssh_key_type(key));
        shown->fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, hash_size);
    }
    ssh_clean_pubkey_hash(&hash);
    ssh_key_free(key);
    return shown->type && shown->fingerprint ? NULL : error_new("cannot read the server's host key");
}

static struct error *revoked_error(const struct shown_key *shown, const char *file) {
    return error_advise(error_new("the host key of %s (%s) is revoked in %s", shown->name, shown->fingerprint, file),
                        "give the target a new host key: this one may have been stolen");
}

/* RevokedHostKeys is a list of public keys, or a binary revocation list that only OpenSSH reads. */
static struct error *check_revocation_file(const struct ssh_settings *settings, const struct shown_key *shown) {
    g_auto(GStrv) files = ssh_settings_paths(settings, "revokedhostkeys");
    if (!files[0])
        return NULL;
    g_autofree char *content = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(files[0], &content, NULL, &failure))
        return error_advise(error_new("cannot read RevokedHostKeys: %s", failure->message), "mend that setting");
    if (!g_str_has_prefix(content, "SSHKRL\n"))
        return strstr(content, shown->base64) ? revoked_error(shown, files[0]) : NULL;

    const char *script = "echo \"$1 $2\" | ssh-keygen -Q -f \"$3\" /dev/stdin";
    const char *argv[] = {"/bin/sh", "-c", script, "sh", shown->type, shown->base64, files[0], NULL};
    g_autofree char *verdict = NULL;
    int wait_status = 0;
    if (g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &verdict, NULL, &wait_status, NULL) && wait_status == 0)
        return NULL;
    if (verdict && strstr(verdict, "REVOKED"))
        return revoked_error(shown, files[0]);
    return error_advise(error_new("`ssh-keygen -Q` cannot check the revocation list %s", files[0]),
                        "mend the RevokedHostKeys setting");
}

static struct error *changed_error(const struct shown_key *shown, const GPtrArray *keys) {
    g_autoptr(GString) commands = g_string_new(NULL);
    g_autofree char *name = g_shell_quote(shown->name);
    const char *previous_file = NULL;
    for (guint i = 0; i < keys->len; i++) {
        const struct known_key *key = keys->pdata[i];
        if (key->role != KNOWN_KEY_HOST || g_strcmp0(key->file, previous_file) == 0)
            continue;
        g_autofree char *file = g_shell_quote(key->file);
        g_string_append_printf(commands, "%sssh-keygen -R %s -f %s", previous_file ? " && " : "", name, file);
        previous_file = key->file;
    }
    const struct known_key *old = known_hosts_pick(keys, KNOWN_KEY_HOST, NULL);
    return error_advise(error_new("the host key of %s has changed: it is now %s %s, not the one at %s:%u", shown->name,
                                  shown->type, shown->fingerprint, old->file, old->line),
                        "someone may be intercepting the connection; if the target was reflashed or reinstalled, "
                        "forget the old key with: %s",
                        commands->str);
}

static bool user_accepts(const struct shown_key *shown, bool has_authority) {
    g_autofree char *question =
        g_strdup_printf("The host key of %s is not known%s.\nIt is %s %s.\n"
                        "Trust it and connect (yes/no/[fingerprint])? ",
                        shown->name, has_authority ? " (" NO_CERTIFICATES ")" : "", shown->type, shown->fingerprint);
    for (const char *text = question;; text = "Please type yes, no or the fingerprint: ") {
        AUTO_SECRET char *answer = terminal_ask(text, true);
        if (!answer || !*g_strstrip(answer) || g_ascii_strcasecmp(answer, "no") == 0)
            return false;
        if (g_ascii_strcasecmp(answer, "yes") == 0 || g_str_equal(answer, shown->fingerprint))
            return true;
    }
}

static struct error *unknown_error(const struct shown_key *shown, const char *file, const char *why,
                                   bool has_authority) {
    struct error *error = error_new("the host key of %s (%s %s) is not known, and %s%s", shown->name, shown->type,
                                    shown->fingerprint, why, has_authority ? "; " NO_CERTIFICATES : "");
    if (has_authority)
        return error_advise(error, "if that fingerprint is right, add this line to %s: %s %s %s", file ?: "known_hosts",
                            shown->name, shown->type, shown->base64);
    return error_advise(error,
                        "check that fingerprint and add the key to %s, by logging in once with ssh or with "
                        "`StrictHostKeyChecking accept-new` in the SSH configuration",
                        file ?: "known_hosts");
}

static struct error *admit_new_key(const struct ssh_settings *settings, const struct shown_key *shown,
                                   bool has_authority) {
    g_auto(GStrv) files = ssh_settings_path_list(settings, "userknownhostsfile");
    enum strictness strictness = strictness_of(settings);
    if (strictness == STRICT_YES)
        return unknown_error(shown, files[0], "StrictHostKeyChecking is on", has_authority);
    /* A host that an authority vouches for is not new, so accept-new does not cover its unchecked key. */
    if (strictness == STRICT_ASK || (strictness == STRICT_ACCEPT_NEW && has_authority)) {
        if (ssh_settings_enabled(settings, "batchmode"))
            return unknown_error(shown, files[0], "BatchMode forbids asking", has_authority);
        if (!terminal_is_available())
            return unknown_error(shown, files[0], "there is no terminal to ask on", has_authority);
        if (!user_accepts(shown, has_authority))
            return unknown_error(shown, files[0], "it was not accepted", has_authority);
    }
    if (!files[0] || g_str_equal(files[0], "/dev/null"))
        return NULL;
    bool hashed = ssh_settings_enabled(settings, "hashknownhosts");
    struct error *error = known_hosts_add(files[0], shown->name, hashed, shown->type, shown->base64);
    if (error)
        terminal_notify("warning: %s", error->message);
    else
        terminal_notify("added the host key of %s to %s", shown->name, files[0]);
    error_destroy(error);
    return NULL;
}

static bool is_exempt(const struct ssh_settings *settings) {
    const char *const loopback[] = {"localhost", "127.0.0.1", "::1", NULL};
    return ssh_settings_enabled(settings, "nohostauthenticationforlocalhost") &&
           g_strv_contains(loopback, settings->host_name) && !ssh_settings_text(settings, "hostkeyalias") &&
           !ssh_settings_text(settings, "proxycommand") && !ssh_settings_text(settings, "proxyjump");
}

struct error *ssh_host_key_verify(ssh_session session, const struct ssh_settings *settings, bool *doubtful) {
    *doubtful = false;
    CLEANUP(shown_key_deinit) struct shown_key shown = {.name = recorded_name(settings)};
    TRY(read_shown_key(session, &shown));
    TRY(check_revocation_file(settings, &shown));
    if (is_exempt(settings))
        return NULL;

    g_autoptr(GPtrArray) keys = find_keys(settings, shown.name);
    const struct known_key *revoked = known_hosts_pick(keys, KNOWN_KEY_REVOKED, shown.base64);
    if (revoked)
        return revoked_error(&shown, revoked->file);
    if (known_hosts_pick(keys, KNOWN_KEY_HOST, shown.base64))
        return NULL;
    if (known_hosts_pick(keys, KNOWN_KEY_HOST, NULL)) {
        struct error *error = changed_error(&shown, keys);
        if (strictness_of(settings) != STRICT_NO)
            return error;
        terminal_notify("warning: %s; no password will be sent\nhostprof: %s", error->message, error->remedy);
        error_destroy(error);
        *doubtful = true;
        return NULL;
    }

    /* OpenSSH also takes the key that is on record for the same host on the standard port. */
    g_autoptr(GPtrArray) portless =
        find_keys(settings, ssh_settings_text(settings, "hostkeyalias") ?: settings->host_name);
    revoked = known_hosts_pick(portless, KNOWN_KEY_REVOKED, shown.base64);
    if (revoked)
        return revoked_error(&shown, revoked->file);
    if (known_hosts_pick(portless, KNOWN_KEY_HOST, shown.base64))
        return NULL;
    return admit_new_key(settings, &shown, known_hosts_pick(keys, KNOWN_KEY_AUTHORITY, NULL) != NULL);
}
