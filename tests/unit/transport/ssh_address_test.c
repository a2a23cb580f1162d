#include "host/transport/ssh_address.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

static void splits_every_spelling(void **state) {
    (void)state;
    static const struct {
        const char *text, *user, *host, *port;
    } cases[] = {
        {"my_board", "", "my_board", ""},
        {"root@mic0:2222", "root", "mic0", "2222"},
        {"me@example.org@mic0", "me@example.org", "mic0", ""},
        {"DOMAIN\\first last@mic0", "DOMAIN\\first last", "mic0", ""},
        {"::1", "", "::1", ""},
        {"root@fe80::1%eth0", "root", "fe80::1%eth0", ""},
        {"[::1]", "", "::1", ""},
        {"root@[::1]:65535", "root", "::1", "65535"},
        {"ssh://mic0", "", "mic0", ""},
        {"ssh://me%40work@[::1]:22/", "me@work", "::1", "22"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO(ssh_address) address = NULL;
        assert_null(ssh_address_parse(cases[i].text, &address));
        assert_string_equal(address->user ?: "", cases[i].user);
        assert_string_equal(address->host, cases[i].host);
        assert_string_equal(address->port ?: "", cases[i].port);
    }
}

static void refuses_what_is_no_name(void **state) {
    (void)state;
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "host name"},
        {"root@", "host name"},
        {":22", "host name"},
        {"-oPort=1", "host name"},
        {"a b", "host name"},
        {"a;b", "host name"},
        {"a\nb", "host name"},
        {"$(a)", "host name"},
        {"ssh://mic0/path", "host name"},
        {"@mic0", "user name"},
        {"-l@mic0", "user name"},
        {"`a`@mic0", "user name"},
        {"$HOME@mic0", "user name"},
        {"ssh://a%0ab@mic0", "user name"},
        {"ssh://a%zz@mic0", "user name"},
        {"mic0:", "port"},
        {"mic0:0", "port"},
        {"mic0:65536", "port"},
        {"mic0:/root", "port"},
        {"[::1", "brackets"},
        {"[::1]22", "brackets"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct ssh_address *address = NULL;
        struct error *error = ssh_address_parse(cases[i].text, &address);
        if (!error || !strstr(error->message, cases[i].cause) || !error->remedy)
            fail_msg("'%s' gave: %s", cases[i].text, error ? error->message : "no error");
        error_destroy(error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_every_spelling),
        cmocka_unit_test(refuses_what_is_no_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
