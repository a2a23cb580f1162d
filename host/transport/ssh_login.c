#include "host/transport/ssh_login.h"

#include <string.h>

#include "host/transport/ssh_await.h"
#include "host/transport/ssh_identities.h"
#include "host/transport/terminal_prompt.h"

#define DEFAULT_METHODS "publickey,keyboard-interactive,password"

enum {
    DEFAULT_PROMPTS = 3,
    MAX_CHALLENGE_ROUNDS = 32,
    /* A server may wait for a second factor on another device. */
    CHALLENGE_TIMEOUT_S = 120,
};

struct login {
    ssh_session session;
    const struct ssh_settings *settings;
    bool doubtful_host;
    int prompt_limit;
    struct ssh_keyring *keyring;
    GPtrArray *identities; /* NULL until keys are first tried */
    guint next_identity;
    int passwords_tried;
    int challenges_tried;
    GString *attempts; /* for the message, should all fail */
};

/* A method makes one attempt and returns an SSH_AUTH value, or METHOD_SPENT if it has none left. */
enum {
    METHOD_SPENT = -100
};

static void login_deinit(struct login *login) {
    g_clear_pointer(&login->keyring, ssh_keyring_destroy);
    g_clear_pointer(&login->identities, g_ptr_array_unref);
    g_string_free(login->attempts, TRUE);
}

__attribute__((format(printf, 2, 3))) static void note(struct login *login, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (!strstr(login->attempts->str, text))
        g_string_append_printf(login->attempts, "; %s", text);
}

static bool may_ask(struct login *login, const char *what) {
    if (ssh_settings_enabled(login->settings, "batchmode"))
        note(login, "BatchMode forbids asking for %s", what);
    else if (!terminal_is_available())
        note(login, "there is no terminal to ask for %s", what);
    else
        return true;
    return false;
}

static bool may_ask_password(struct login *login) {
    if (login->doubtful_host)
        note(login, "no password is sent to a host whose key has changed");
    return !login->doubtful_host && may_ask(login, "a password");
}

/* With a callback in place, OpenSSL does not ask for a passphrase by itself. */
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is libssh's
static int note_encrypted(const char *prompt, char *buffer, size_t size, int echo, int verify, void *encrypted) {
    (void)prompt, (void)buffer, (void)size, (void)echo, (void)verify;
    *(bool *)encrypted = true;
    return SSH_ERROR;
}

static ssh_key unlock_key(struct login *login, const char *file) {
    g_autofree char *what = g_strdup_printf("the passphrase of %s", file);
    if (!may_ask(login, what))
        return NULL;
    g_autofree char *question = g_strdup_printf("Enter passphrase for key '%s': ", file);
    for (int i = 0; i < login->prompt_limit; i++) {
        AUTO_SECRET char *passphrase = terminal_ask(question, false);
        if (!passphrase || !*passphrase)
            break;
        ssh_key key = NULL;
        if (ssh_pki_import_privkey_file(file, passphrase, NULL, NULL, &key) == SSH_OK)
            return key;
    }
    note(login, "the key %s was not unlocked", file);
    return NULL;
}

/* Asks the server whether it would take the key, so as to ask for no passphrase in vain. */
static int offer_identity(struct login *login, const struct ssh_identity *identity) {
    GBytes *blob = identity->certificate ?: identity->public_key;
    ssh_key key = blob ? ssh_identities_import(blob) : NULL;
    int result = key ? AWAIT_AUTH(login->session, AUTH_TIMEOUT_S, ssh_userauth_try_publickey(login->session, NULL, key))
                     : SSH_AUTH_SUCCESS;
    ssh_key_free(key);
    return result;
}

static int try_key_file(struct login *login, const struct ssh_identity *identity, bool *offered) {
    ssh_key key = NULL;
    bool encrypted = false;
    *offered = true;
    if (ssh_pki_import_privkey_file(identity->file, NULL, note_encrypted, &encrypted, &key) != SSH_OK) {
        int result = encrypted ? offer_identity(login, identity) : SSH_AUTH_SUCCESS;
        if (result != SSH_AUTH_SUCCESS)
            return result;
        if (!encrypted)
            note(login, "cannot load the key %s (if ssh can, give it to ssh-add)", identity->file);
        key = encrypted ? unlock_key(login, identity->file) : NULL;
        *offered = key != NULL;
        if (!key)
            return SSH_AUTH_DENIED;
    }
    ssh_key certificate = identity->certificate ? ssh_identities_import(identity->certificate) : NULL;
    if (certificate)
        ssh_pki_copy_cert_to_privkey(certificate, key);
    int result = AWAIT_AUTH(login->session, AUTH_TIMEOUT_S, ssh_userauth_publickey(login->session, NULL, key));
    ssh_key_free(certificate);
    ssh_key_free(key);
    return result;
}

static int try_key(struct login *login) {
    if (!login->identities) {
        login->keyring = ssh_keyring_open(login->settings);
        login->identities = ssh_identities_list(login->settings, login->keyring);
        if (login->identities->len == 0)
            note(login, "no key was found");
    }
    if (login->next_identity == login->identities->len)
        return METHOD_SPENT;

    const struct ssh_identity *identity = login->identities->pdata[login->next_identity++];
    bool offered = true;
    int result = identity->in_keyring
                     ? ssh_keyring_log_in(login->keyring, login->session, identity->certificate ?: identity->public_key,
                                          identity->public_key)
                     : try_key_file(login, identity, &offered);
    if (result == SSH_AUTH_DENIED && offered)
        note(login, "tried the %s %s",
             identity->certificate ? "certificate of"
             : identity->file      ? "key"
                                   : "keys in",
             identity->file ?: "ssh-agent");
    return result;
}

static int try_password(struct login *login) {
    if (login->passwords_tried >= login->prompt_limit || !may_ask_password(login))
        return METHOD_SPENT;
    g_autofree char *question = g_strdup_printf(
        "%s%s@%s's password: ", login->passwords_tried++ ? "Permission denied, please try again.\n" : "",
        login->settings->user, login->settings->host_name);
    AUTO_SECRET char *password = terminal_ask(question, false);
    if (!password)
        return METHOD_SPENT;
    int result = AWAIT_AUTH(login->session, AUTH_TIMEOUT_S, ssh_userauth_password(login->session, NULL, password));
    if (result == SSH_AUTH_DENIED)
        note(login, "the password was wrong");
    return result;
}

/* Returns how many questions the user answered, or -1 if one was left unanswered. */
static int answer_challenge(struct login *login) {
    const char *headings[] = {ssh_userauth_kbdint_getname(login->session),
                              ssh_userauth_kbdint_getinstruction(login->session)};
    for (size_t i = 0; i < ARRAY_LENGTH(headings); i++)
        if (headings[i] && *headings[i])
            terminal_notify("%s says: %s", login->settings->alias, headings[i]);

    int count = ssh_userauth_kbdint_getnprompts(login->session);
    for (int i = 0; i < count; i++) {
        char echo = 0;
        const char *prompt = ssh_userauth_kbdint_getprompt(login->session, (unsigned)i, &echo);
        /* The prefix keeps a server from passing its question off as a local one. */
        g_autofree char *question =
            g_strdup_printf("(%s@%s) %s", login->settings->user, login->settings->host_name, prompt ?: "");
        AUTO_SECRET char *answer = terminal_ask(question, echo);
        if (!answer || ssh_userauth_kbdint_setanswer(login->session, (unsigned)i, answer) < 0)
            return -1;
    }
    return count;
}

static int try_challenge(struct login *login) {
    if (login->challenges_tried++ >= login->prompt_limit || !may_ask_password(login))
        return METHOD_SPENT;
    bool asked = false;
    for (int round = 0; round < MAX_CHALLENGE_ROUNDS; round++) {
        int result = AWAIT_AUTH(login->session, CHALLENGE_TIMEOUT_S, ssh_userauth_kbdint(login->session, NULL, NULL));
        if (result == SSH_AUTH_DENIED && !asked)
            return METHOD_SPENT;
        if (result == SSH_AUTH_DENIED)
            note(login, "the answers were wrong");
        if (result != SSH_AUTH_INFO)
            return result;
        int count = answer_challenge(login);
        if (count < 0)
            break;
        asked |= count > 0;
    }
    return METHOD_SPENT;
}

static const struct method {
    const char *name;
    const char *keyword; /* the setting that allows it */
    int bit;
    int (*attempt)(struct login *login);
} methods[] = {
    {"publickey", "pubkeyauthentication", SSH_AUTH_METHOD_PUBLICKEY, try_key},
    {"keyboard-interactive", "kbdinteractiveauthentication", SSH_AUTH_METHOD_INTERACTIVE, try_challenge},
    {"password", "passwordauthentication", SSH_AUTH_METHOD_PASSWORD, try_password},
};

/* The most preferred of the `usable` methods that the settings allow, or NULL. */
static const struct method *next_method(const struct ssh_settings *settings, int usable) {
    bool is_set = ssh_settings_has(settings, "preferredauthentications");
    const char *order = is_set ? ssh_settings_text(settings, "preferredauthentications") : DEFAULT_METHODS;
    g_auto(GStrv) names = g_strsplit(order ?: "", ",", -1);
    for (char **name = names; *name; name++)
        for (size_t i = 0; i < ARRAY_LENGTH(methods); i++)
            if (g_str_equal(*name, methods[i].name) && (usable & methods[i].bit) &&
                ssh_settings_enabled(settings, methods[i].keyword))
                return &methods[i];
    return NULL;
}

static struct error *refused_error(const struct login *login, int accepted) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++)
        if (accepted & methods[i].bit)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", methods[i].name);
    const struct ssh_settings *settings = login->settings;
    return error_advise(error_new("%s refused the login as %s: it accepts %s%s", settings->alias, settings->user,
                                  names->len ? names->str : "no method that hostprof has", login->attempts->str),
                        "check the user name (--target=USER@%s), and authorize a key there with ssh-copy-id, name one "
                        "with IdentityFile or load one with ssh-add; `ssh -v` shows more",
                        settings->alias);
}

struct error *ssh_login(ssh_session session, const struct ssh_settings *settings, bool doubtful_host) {
    CLEANUP(login_deinit)
    struct login login = {
        .session = session,
        .settings = settings,
        .doubtful_host = doubtful_host,
        .prompt_limit = ssh_settings_number(settings, "numberofpasswordprompts", DEFAULT_PROMPTS),
        .attempts = g_string_new(NULL),
    };
    int spent = 0;
    int result = AWAIT_AUTH(session, AUTH_TIMEOUT_S, ssh_userauth_none(session, NULL));
    while (result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL || result == METHOD_SPENT) {
        int accepted = ssh_userauth_list(session, NULL);
        const struct method *method = next_method(settings, accepted & ~spent);
        if (!method)
            return refused_error(&login, accepted);
        result = method->attempt(&login);
        if (result == METHOD_SPENT)
            spent |= method->bit;
    }
    if (result == SSH_AUTH_SUCCESS)
        return NULL;
    const char *cause = result == SSH_AUTH_AGAIN ? "the server stopped answering" : ssh_get_error(session);
    return error_advise(
        error_new("the login to %s as %s failed: %s%s", settings->alias, settings->user, cause, login.attempts->str),
        "see whether `ssh -v` logs in; if too many keys were tried, set IdentityFile and "
        "`IdentitiesOnly yes`");
}
