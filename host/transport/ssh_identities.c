#include "host/transport/ssh_identities.h"

#include "host/transport/ssh_wire.h"

static void identity_free(void *pointer) {
    struct ssh_identity *identity = pointer;
    g_free(identity->file);
    g_bytes_unref(identity->public_key);
    g_bytes_unref(identity->certificate);
    g_free(identity);
}

static void add_identity(GPtrArray *identities, const struct ssh_identity *model) {
    struct ssh_identity *identity = g_memdup2(model, sizeof *model);
    identity->file = g_strdup(model->file);
    if (model->public_key)
        g_bytes_ref(model->public_key);
    if (model->certificate)
        g_bytes_ref(model->certificate);
    g_ptr_array_add(identities, identity);
}

/* Reads a public key, a certificate, or the public half of a private key in OpenSSH's format. */
static GBytes *read_public_blob(const char *path, const char *suffix) {
    g_autofree char *file = g_strconcat(path, suffix, NULL);
    ssh_key key = NULL;
    char *base64 = NULL;
    GBytes *blob = NULL;
    if (ssh_pki_import_pubkey_file(file, &key) == SSH_OK && ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK) {
        gsize size;
        guchar *bytes = g_base64_decode(base64, &size);
        blob = g_bytes_new_take(bytes, size);
    }
    ssh_string_free_char(base64);
    ssh_key_free(key);
    return blob;
}

/* A key is its type and its fields; a certificate is its type, a nonce, the same fields and more. */
static bool certifies(GBytes *certificate, GBytes *public_key) {
    struct wire_span signed_fields = wire_span_of(certificate), fields = wire_span_of(public_key), type, nonce;
    return wire_take_string(&signed_fields, &type) && wire_take_string(&signed_fields, &nonce) &&
           wire_take_string(&fields, &type) && signed_fields.size > fields.size &&
           memcmp(signed_fields.bytes, fields.bytes, fields.size) == 0;
}

static bool is_configured(const GPtrArray *files, GBytes *blob) {
    for (guint i = 0; i < files->len; i++) {
        const struct ssh_identity *file = files->pdata[i];
        if (file->public_key && g_bytes_equal(file->public_key, blob))
            return true;
    }
    return false;
}

static GPtrArray *list_files(const struct ssh_settings *settings, const struct ssh_keyring *keyring) {
    GPtrArray *files = g_ptr_array_new_with_free_func(identity_free);
    g_auto(GStrv) paths = ssh_settings_paths(settings, "identityfile");
    for (char **path = paths; *path; path++) {
        g_autoptr(GBytes) blob = read_public_blob(*path, "") ?: read_public_blob(*path, ".pub");
        bool in_keyring = blob && keyring && g_ptr_array_find_with_equal_func(keyring->keys, blob, g_bytes_equal, NULL);
        if (in_keyring || g_file_test(*path, G_FILE_TEST_EXISTS))
            add_identity(files, &(struct ssh_identity){.file = *path, .public_key = blob, .in_keyring = in_keyring});
    }
    return files;
}

static void add_files(GPtrArray *keys, const GPtrArray *files, bool in_keyring) {
    for (guint i = 0; i < files->len; i++)
        if (((const struct ssh_identity *)files->pdata[i])->in_keyring == in_keyring)
            add_identity(keys, files->pdata[i]);
}

static void add_certificates(GPtrArray *identities, const struct ssh_settings *settings, const GPtrArray *keys) {
    /* Without CertificateFile, each key's own KEY-cert.pub counts. */
    bool named = ssh_settings_text(settings, "certificatefile") != NULL;
    g_auto(GStrv) paths = ssh_settings_paths(settings, named ? "certificatefile" : "identityfile");
    for (char **path = paths; *path; path++) {
        g_autoptr(GBytes) certificate = read_public_blob(*path, named ? "" : "-cert.pub");
        for (guint i = 0; certificate && i < keys->len; i++) {
            struct ssh_identity identity = *(const struct ssh_identity *)keys->pdata[i];
            if (!identity.public_key || !certifies(certificate, identity.public_key))
                continue;
            identity.certificate = certificate;
            add_identity(identities, &identity);
            break;
        }
    }
}

GPtrArray *ssh_identities_list(const struct ssh_settings *settings, const struct ssh_keyring *keyring) {
    g_autoptr(GPtrArray) files = list_files(settings, keyring);
    GPtrArray *keys = g_ptr_array_new_with_free_func(identity_free);
    add_files(keys, files, true);
    if (keyring && !ssh_settings_enabled(settings, "identitiesonly"))
        for (guint i = 0; i < keyring->keys->len; i++)
            if (!is_configured(files, keyring->keys->pdata[i]))
                add_identity(keys, &(struct ssh_identity){.public_key = keyring->keys->pdata[i], .in_keyring = true});
    add_files(keys, files, false);

    GPtrArray *identities = g_ptr_array_new_with_free_func(identity_free);
    add_certificates(identities, settings, keys);
    g_ptr_array_extend_and_steal(identities, keys);
    return identities;
}

ssh_key ssh_identities_import(GBytes *blob) {
    struct wire_span whole = wire_span_of(blob), rest = whole, type;
    if (!wire_take_string(&rest, &type))
        return NULL;
    g_autofree char *type_name = g_strndup((const char *)type.bytes, type.size);
    g_autofree char *base64 = g_base64_encode(whole.bytes, whole.size);
    ssh_key key = NULL;
    return ssh_pki_import_pubkey_base64(base64, ssh_key_type_from_name(type_name), &key) == SSH_OK ? key : NULL;
}
