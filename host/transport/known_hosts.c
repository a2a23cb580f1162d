#include "host/transport/known_hosts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "common/memory.h"

#define HASH_PREFIX "|1|"
#define BLANKS " \t\r\n"

enum {
    SHA1_BYTES = 20
};

static char *hash_name(const char *name, const guchar *salt, gsize salt_size) {
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, salt, salt_size);
    g_hmac_update(hmac, (const guchar *)name, -1);
    guint8 digest[SHA1_BYTES];
    gsize digest_size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &digest_size);
    g_autofree char *salt_text = g_base64_encode(salt, salt_size);
    g_autofree char *digest_text = g_base64_encode(digest, digest_size);
    return g_strconcat(HASH_PREFIX, salt_text, "|", digest_text, NULL);
}

static bool matches_hash(const char *hosts, const char *name) {
    const char *start = hosts + strlen(HASH_PREFIX);
    g_autofree char *salt_text = g_strndup(start, strcspn(start, "|"));
    gsize salt_size;
    g_autofree guchar *salt = g_base64_decode(salt_text, &salt_size);
    if (salt_size != SHA1_BYTES)
        return false;
    g_autofree char *hashed = hash_name(name, salt, salt_size);
    return g_str_equal(hashed, hosts);
}

static bool matches_patterns(const char *hosts, const char *name) {
    g_autofree char *lower = g_ascii_strdown(hosts, -1);
    g_auto(GStrv) patterns = g_strsplit(lower, ",", -1);
    bool matched = false;
    for (char **pattern = patterns; *pattern; pattern++) {
        bool negated = **pattern == '!';
        if (!g_utf8_validate(*pattern, -1, NULL) || !g_pattern_match_simple(*pattern + negated, name))
            continue;
        if (negated)
            return false;
        matched = true;
    }
    return matched;
}

static void known_key_free(void *pointer) {
    struct known_key *key = pointer;
    g_free(key->type);
    g_free(key->base64);
    g_free(key->file);
    g_free(key);
}

static struct known_key *parse_line(char *line, const char *name) {
    char *rest = NULL;
    const char *hosts = strtok_r(line, BLANKS, &rest);
    if (!hosts || *hosts == '#')
        return NULL;
    enum known_key_role role = KNOWN_KEY_HOST;
    if (*hosts == '@') {
        if (!g_str_equal(hosts, "@revoked") && !g_str_equal(hosts, "@cert-authority"))
            return NULL;
        role = g_str_equal(hosts, "@revoked") ? KNOWN_KEY_REVOKED : KNOWN_KEY_AUTHORITY;
        hosts = strtok_r(NULL, BLANKS, &rest);
    }
    const char *type = strtok_r(NULL, BLANKS, &rest);
    const char *base64 = strtok_r(NULL, BLANKS, &rest);
    /* Every blob starts with the length of its type's name, and so with three zero bytes. */
    if (!hosts || !base64 || !g_str_has_prefix(base64, "AAAA"))
        return NULL;
    if (!(g_str_has_prefix(hosts, HASH_PREFIX) ? matches_hash(hosts, name) : matches_patterns(hosts, name)))
        return NULL;
    struct known_key *key = g_new(struct known_key, 1);
    *key = (struct known_key){.role = role, .type = g_strdup(type), .base64 = g_strdup(base64)};
    return key;
}

GPtrArray *known_hosts_find(char *const *files, const char *name) {
    GPtrArray *keys = g_ptr_array_new_with_free_func(known_key_free);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (char *const *file = files; *file; file++) {
        g_autofree char *content = NULL;
        if (!g_file_get_contents(*file, &content, NULL, NULL))
            continue;
        char *rest = content;
        for (unsigned number = 1; rest; number++) {
            struct known_key *key = parse_line(strsep(&rest, "\n"), lower);
            if (!key)
                continue;
            key->file = g_strdup(*file);
            key->line = number;
            g_ptr_array_add(keys, key);
        }
    }
    return keys;
}

const struct known_key *known_hosts_pick(const GPtrArray *keys, enum known_key_role role, const char *base64) {
    for (guint i = 0; i < keys->len; i++) {
        const struct known_key *key = keys->pdata[i];
        if (key->role == role && (!base64 || g_str_equal(key->base64, base64)))
            return key;
    }
    return NULL;
}

static bool lacks_final_newline(int fd) {
    off_t size = lseek(fd, 0, SEEK_END);
    char last;
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

struct error *known_hosts_add(const char *file, const char *name, bool hashed, const char *type, const char *base64) {
    guchar salt[SHA1_BYTES];
    if (getrandom(salt, sizeof salt, 0) != sizeof salt)
        return error_from_errno(errno, "cannot get random bytes");
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *hosts = hashed ? hash_name(lower, salt, sizeof salt) : g_strdup(lower);

    g_autofree char *folder = g_path_get_dirname(file);
    g_mkdir_with_parents(folder, 0700);
    AUTO_CLOSE int fd = open(file, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || dprintf(fd, "%s%s %s %s\n", lacks_final_newline(fd) ? "\n" : "", hosts, type, base64) < 0)
        return error_from_errno(errno, "cannot add the host key to %s", file);
    return NULL;
}
