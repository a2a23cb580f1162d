#include "host/capture/agent_channel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <signal.h>
#include <string.h>

enum {
    MB = 1 << 20,
    LIMIT_MB = 64,
};

/* `yes` stands in for an agent that goes on sending and never reads. */
static void the_backlog_of_an_agent_that_does_not_read_is_bounded(void **state G_GNUC_UNUSED) {
    g_autofree char *yes = g_find_program_in_path("yes");
    assert_non_null(yes);
    AUTO(agent_channel) channel = NULL;
    assert_null(agent_channel_open(&(struct link_options){.target = "local", .agent_file = yes}, &channel));
    Hp__Fetch fetch = HP__FETCH__INIT;
    g_autofree char *path = g_strnfill(MB, 'x');
    fetch.path = path;
    struct error *error = NULL;
    for (int sent_mb = 0; !error && sent_mb < 2 * LIMIT_MB; sent_mb++) {
        agent_channel_send(channel, TO_AGENT(FETCH, fetch, &fetch));
        error = agent_channel_exchange(channel, NULL, 0);
    }
    assert_true(error && strstr(error->message, "has stopped reading"));
    assert_in_range(agent_channel_backlog(channel), LIMIT_MB * MB, (LIMIT_MB + 2) * MB);
    error_destroy(error);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_backlog_of_an_agent_that_does_not_read_is_bounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
