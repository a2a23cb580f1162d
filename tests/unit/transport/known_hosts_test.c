#include "host/transport/known_hosts.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

static int make_file(void **state) {
    return close(g_file_open_tmp(NULL, (char **)state, NULL));
}

static int remove_file(void **state) {
    g_autofree char *file = *state;
    return unlink(file);
}

/* Each key is given as its role's initial and its line's number. */
static void assert_found(char *file, const char *name, const char *expected) {
    g_autoptr(GPtrArray) keys = known_hosts_find((char *[]){"/no/such/file", file, NULL}, name);
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 0; i < keys->len; i++) {
        const struct known_key *key = keys->pdata[i];
        g_string_append_printf(found, "%c%u ", "hra"[key->role], key -> line);
    }
    assert_string_equal(found->str, expected);
}

static void matches_as_openssh_does(void **state) {
    assert_true(g_file_set_contents(*state,
                                    "# mic0 ssh-ed25519 AAAA\n"
                                    "  other,MIC0\tssh-ed25519 AAAAa comment\r\n"
                                    "[mic0]:2222 ssh-ed25519 AAAAb\n"
                                    "mic?,!mic1 ssh-rsa AAAAc\n"
                                    "@revoked * ssh-rsa AAAAd\n"
                                    "@cert-authority *.lab ssh-rsa AAAAe\n",
                                    -1, NULL));
    assert_found(*state, "Mic0", "h2 h4 r5 ");
    assert_found(*state, "[mic0]:2222", "h3 r5 ");
    assert_found(*state, "mic1", "r5 ");
    assert_found(*state, "mic0.lab", "r5 a6 ");
}

static void passes_over_bad_lines(void **state) {
    assert_true(g_file_set_contents(*state,
                                    "mic0\nmic0 ssh-rsa\n@revoked\n@other mic0 ssh-rsa AAAA\n|1| ssh-rsa AAAA\n"
                                    "|1|=|= ssh-rsa AAAA\nmic0 1024 35 1234\n\xff*,, ssh-rsa AAAA\nmic0 ssh-rsa AAAA",
                                    -1, NULL));
    assert_found(*state, "mic0", "h9 ");
}

static void finds_what_it_added(void **state) {
    assert_true(g_file_set_contents(*state, "first ssh-rsa AAAAa", -1, NULL));
    assert_null(known_hosts_add(*state, "Plain", false, "ssh-rsa", "AAAAb"));
    assert_null(known_hosts_add(*state, "[Hashed]:2", true, "ssh-rsa", "AAAAc"));
    assert_found(*state, "first", "h1 ");
    assert_found(*state, "plain", "h2 ");
    assert_found(*state, "[hashed]:2", "h3 ");
    assert_found(*state, "hashed", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_as_openssh_does),
        cmocka_unit_test(passes_over_bad_lines),
        cmocka_unit_test(finds_what_it_added),
    };
    return cmocka_run_group_tests(tests, make_file, remove_file);
}
