/* Replay one window at a time: what has to outlast a window does, and the rest is forgotten. */
#include "tests/unit/replay/screenplay.h"

static struct screenplay *begin(void) {
    struct screenplay *play = screenplay_create(HP__UNWIND_MODE__DWARF);
    play_module(play, 1, "/target/a", "AAAA");
    PLAY_TASK(play, START, .pid = 2, .tid = 2, .name = "short");
    PLAY_TASK(play, START, .pid = 1, .tid = 1, .name = "app");
    PLAY_TASK(play, MAPPING, .pid = 1, .tid = 1, .runtime_addr = 0x1000, .size_bytes = 0x3000, .module = 1);
    PLAY_TASK(play, MAPPING, .pid = 1, .tid = 1, .runtime_addr = 0x9000, .size_bytes = 0x1000);
    return play;
}

static const struct profile *next_window(struct screenplay *play) {
    assert_true(play_flush(play));
    profile_destroy(play->profile);
    return play->profile = replayer_take_window(play->replayer);
}

static void test_living_tasks_keep_their_names_mappings_and_symbols(void **state) {
    (void)state;
    AUTO(screenplay) play = begin();
    play_sample(play, 1, 1, 0x9000);
    play_sample(play, 1, 1, 0x1001);
    play_symbol(play, 1, 0x9000, "compiled", "");
    PLAY_TASK(play, EXIT, .pid = 2, .tid = 2);
    assert_int_equal(next_window(play)->processes.count, 2);

    play_sample(play, 1, 1, 0x1001);
    play_sample(play, 1, 1, 0x9000);
    const struct profile *window = next_window(play);
    assert_int_equal(window->samples.count, 2);
    assert_int_equal(window->processes.count, 1);
    assert_string_equal(play_describe(play, 0), "app/app: [cut] [a]@1");
    assert_string_equal(play_describe(play, 1), "app/app: [cut] compiled@9000");

    play_symbol(play, 1, 0x9000, "recompiled", "");
    assert_int_equal(next_window(play)->stacks.count, 0);
    play_sample(play, 1, 1, 0x9000);
    assert_string_equal(next_window(play)->events.at[0].name, "cpu-clock");
    assert_string_equal(play_describe(play, 0), "app/app: [cut] recompiled@9000");
}

static void test_a_new_process_gets_nothing_of_one_that_ended(void **state) {
    (void)state;
    AUTO(screenplay) play = begin();
    for (int round = 0; round < 3; round++) {
        PLAY_TASK(play, START, .pid = 3, .tid = 3, .parent_pid = 1, .parent_tid = 1);
        play_sample(play, 3, 3, 0x9000);
        if (round == 0)
            play_symbol(play, 3, 0x9000, "first", "");
        PLAY_TASK(play, EXIT, .pid = 3, .tid = 3);
        stack_history_deinit(&play->histories[3]);
        assert_int_equal(next_window(play)->threads.count, 3);
        assert_string_equal(play_describe(play, 0), round ? "app/app: [cut] [jit]@9000" : "app/app: [cut] first@9000");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_living_tasks_keep_their_names_mappings_and_symbols),
        cmocka_unit_test(test_a_new_process_gets_nothing_of_one_that_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
