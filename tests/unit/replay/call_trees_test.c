/* Call trees from their messages to the profile, and messages that no agent would write. */
#include "tests/unit/replay/screenplay.h"

#include <string.h>

enum {
    PID = 10,
    CODE_ADDR = 0x4000,
};

/* A root, its callee and a cut path, each called once. */
struct changes {
    uint64_t function_addr[3], cut_caller_addr[3], calls[3], self_ns[3], cut_ns[3];
    uint32_t parent_distance[3], path_step[3];
    size_t new_count, calls_count;
};

static const struct changes ordinary = {.function_addr = {CODE_ADDR, CODE_ADDR + 16, CODE_ADDR},
                                        .cut_caller_addr = {0, 0, CODE_ADDR + 16},
                                        .calls = {1, 1, 1},
                                        .self_ns = {10, 20, 30},
                                        .parent_distance = {0, 1, 0},
                                        .path_step = {1, 1, 1},
                                        .new_count = 3,
                                        .calls_count = 3};

static bool send(struct screenplay *play, struct changes changes) {
    Hp__CallTree tree = HP__CALL_TREE__INIT;
    tree.id = 1;
    tree.pid = tree.tid = PID;
    tree.hook_cost_ps = 50000;
    tree.n_function_addr = tree.n_parent_distance = tree.n_cut_caller_addr = changes.new_count;
    tree.n_path_step = tree.n_self_ns = tree.n_cut_ns = 3;
    tree.n_calls = changes.calls_count;
    tree.function_addr = changes.function_addr;
    tree.parent_distance = changes.parent_distance;
    tree.cut_caller_addr = changes.cut_caller_addr;
    tree.path_step = changes.path_step;
    tree.calls = changes.calls;
    tree.self_ns = changes.self_ns;
    tree.cut_ns = changes.cut_ns;
    Hp__Batch batch = HP__BATCH__INIT;
    batch.call_trees = (Hp__CallTree *[]){&tree};
    batch.n_call_trees = 1;
    play_flush(play);
    return replayer_feed(play->replayer, &(struct recording_item){.kind = RECORDING_BATCH, .batch = &batch}, 1000);
}

static struct screenplay *begin(void) {
    struct screenplay *play = screenplay_create(HP__UNWIND_MODE__NONE);
    PLAY_TASK(play, START, .pid = PID, .tid = PID, .name = "app");
    PLAY_TASK(play, MAPPING, .pid = PID, .tid = PID, .runtime_addr = CODE_ADDR, .size_bytes = 4096);
    play_symbol(play, PID, CODE_ADDR, "outer", "");
    return play;
}

static void test_changes_add_up(void **state G_GNUC_UNUSED) {
    AUTO(screenplay) play = begin();
    struct changes later = ordinary;
    later.new_count = 0;
    later.self_ns[0] = -(uint64_t)4;
    later.self_ns[1] = -(uint64_t)21;
    assert_true(send(play, ordinary) && send(play, later));

    const struct profile *profile = play_end(play);
    assert_int_equal(profile->call_paths.count, 2);
    const struct profile_call_path *paths = profile->call_paths.at;
    assert_string_equal(profile->functions.at[paths[0].function].name, "outer");
    assert_true(paths[0].calls == 2 && paths[0].self_ns == 6 && paths[0].parent == PROFILE_NONE);
    assert_true(paths[1].parent == 0 && paths[1].self_ns == 0);
    assert_int_equal(profile->cut_calls.count, 1);
    assert_true(profile->cut_calls.at[0].caller == paths[1].function && profile->cut_calls.at[0].self_ns == 60);
    assert_true(profile->call_facts.hook_cost_ns == 50);
}

static void test_impossible_changes_end_the_replay(void **state G_GNUC_UNUSED) {
    struct changes spoiled[] = {ordinary, ordinary, ordinary, ordinary, ordinary, ordinary};
    spoiled[0].parent_distance[1] = 2;
    spoiled[1].parent_distance[2] = 1;
    spoiled[2].cut_caller_addr[0] = 1;
    spoiled[3].path_step[0] = 0;
    spoiled[4].path_step[2] = UINT32_MAX;
    spoiled[5].calls_count = 2;
    for (size_t i = 0; i < ARRAY_LENGTH(spoiled); i++) {
        AUTO(screenplay) play = begin();
        assert_false(send(play, spoiled[i]));
        assert_non_null(strstr(play_cut(play, NULL)->run.incomplete, "call"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_changes_add_up),
        cmocka_unit_test(test_impossible_changes_end_the_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
