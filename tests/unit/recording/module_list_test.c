#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "host/recording/module_list.h"

enum {
    PATH_BYTES = 1 << 20,
    MODULES_PAST_THE_LIMIT = 300,
};

static void forgotten_modules_leave_room_for_more(G_GNUC_UNUSED void **state) {
    AUTO(module_list) list = module_list_create();
    g_autofree char *path = g_strnfill(PATH_BYTES, 'x');
    Hp__Module module = HP__MODULE__INIT;
    module.path = path;
    Hp__AgentRecord announcement = HP__AGENT_RECORD__INIT;
    announcement.body_case = HP__AGENT_RECORD__BODY_MODULE;
    announcement.module = &module;

    Hp__ModulesForgotten forgotten = HP__MODULES_FORGOTTEN__INIT;
    forgotten.ids = &module.id;
    forgotten.n_ids = 1;
    Hp__AgentRecord farewell = HP__AGENT_RECORD__INIT;
    farewell.body_case = HP__AGENT_RECORD__BODY_MODULES_FORGOTTEN;
    farewell.modules_forgotten = &forgotten;

    for (module.id = 1; module.id <= MODULES_PAST_THE_LIMIT; module.id++) {
        const struct listed_module *needed = NULL;
        assert_null(module_list_note(list, &announcement, &needed));
        assert_null(module_list_note(list, &farewell, &needed));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(forgotten_modules_leave_room_for_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
