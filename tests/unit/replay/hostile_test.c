/* Recordings that no agent would write. Each must give a valid profile of what came before, and say that it is partial.
 */
#include "tests/unit/replay/screenplay.h"

#include <fcntl.h>
#include <string.h>

#include "common/elf_identity.h"
#include "host/replay/budget.h"

static struct screenplay *begin(void) {
    struct screenplay *play = screenplay_create(HP__UNWIND_MODE__DWARF);
    PLAY_TASK(play, MAPPING, .pid = 1, .runtime_addr = 0x1000, .size_bytes = UINT64_MAX);
    play_sample(play, 1, 1, 0x1000);
    play_flush(play);
    return play;
}

static const struct profile *assert_partial(struct screenplay *play, const char *reason) {
    const struct profile *profile = play_end(play);
    assert_non_null(profile->run.incomplete);
    if (!strstr(profile->run.incomplete, reason))
        fail_msg("'%s' does not say '%s'", profile->run.incomplete, reason);
    assert_string_equal(play_describe(play, 0), "[unknown]/[unknown]: [cut] [jit]@1000");
    return profile;
}

/* Spoils a batch that holds one sample, one switch and one mapping, and returns what the profile should say. */
static const char *spoil(struct screenplay *play, size_t way) {
    size_t *const columns[] = {&play->samples.n_time_delta_ns,
                               &play->samples.n_pid,
                               &play->samples.n_tid,
                               &play->samples.n_cpu,
                               &play->samples.n_event,
                               &play->samples.n_period,
                               &play->switches.n_time_delta_ns,
                               &play->switches.n_tid,
                               &play->switches.n_cpu,
                               &play->switches.n_kind};
    if (way < ARRAY_LENGTH(columns)) {
        *columns[way] = 0;
        return "differ in length";
    }
    switch (way - ARRAY_LENGTH(columns)) {
    case 0:
        play->events[0] = 2;
        return "unknown event";
    case 1:
        play->tasks[0].module = UINT32_MAX;
        return "unknown module";
    case 2:
        play->tasks[0].samples_before = UINT32_MAX;
        return "more samples than there are";
    case 3:
        play->stacks.size--;
        return "cannot be decoded";
    case 4:
        buffer_append(&play->stacks, "", 1);
        return "more stacks than samples";
    case 5:
        play->sample_deltas[0] = INT64_MAX;
        return "time is impossible";
    case 6:
        play->switch_deltas[0] = INT64_MAX;
        return "time is impossible";
    case 7:
        play->tasks[0].time_ns = (uint64_t)INT64_MIN;
        return "time is impossible";
    default:
        return NULL;
    }
}

static void test_impossible_batches(void **state) {
    (void)state;
    for (size_t way = 0;; way++) {
        AUTO(screenplay) play = begin();
        play_sample(play, 1, 1, 0x2000);
        play_switch(play, 1, HP__SWITCHES__KIND__IN);
        PLAY_TASK(play, MAPPING, .pid = 1, .runtime_addr = 0x1000, .size_bytes = 1);
        const char *reason = spoil(play, way);
        if (!reason)
            break;
        assert_false(play_flush(play));
        play_sample(play, 1, 1, 0x3000);
        assert_true(assert_partial(play, reason)->samples.count <= 2);
    }
}

static void test_impossible_records(void **state) {
    (void)state;
    const Hp__AgentRecord records[] = {
        {.body_case = HP__AGENT_RECORD__BODY_COLLECTION, .collection = &(Hp__Collection){.n_events = 0}},
        {.body_case = HP__AGENT_RECORD__BODY_COLLECTION, .collection = &(Hp__Collection){.n_events = 1}},
        {.body_case = HP__AGENT_RECORD__BODY_COLLECTION, .collection = &(Hp__Collection){.n_events = 1 << 20}},
        {.body_case = HP__AGENT_RECORD__BODY_TOTALS, .totals = &(Hp__Totals){.elapsed_ns = UINT64_MAX}},
        {.body_case = HP__AGENT_RECORD__BODY_OUTCOME, .outcome = &(Hp__Outcome){.code = UINT32_MAX}},
        {.body_case = HP__AGENT_RECORD__BODY_OUTCOME, .outcome = &(Hp__Outcome){.user_ns = UINT64_MAX, .system_ns = 1}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(records); i++) {
        AUTO(screenplay) play = begin();
        assert_false(play_agent_record(play, records[i]));
        assert_partial(play, "impossible");
    }
}

static void test_long_names_and_many_notices_are_cut(void **state) {
    (void)state;
    AUTO(screenplay) play = begin();
    g_autofree char *name = g_strnfill(1 << 20, 'x');
    PLAY_TASK(play, NAME, .pid = 1, .tid = 1, .name = name);
    play_symbol(play, 1, 0x1000, name, "");
    for (int i = 0; i < 2 * REPLAY_MAX_NOTICES; i++) {
        g_autofree char *message = g_strdup_printf("%d", i);
        Hp__Notice notice = {.message = message, .remedy = name};
        PLAY_AGENT(play, NOTICE, notice, &notice);
    }
    const struct profile *profile = play_end(play);
    assert_int_equal(strlen(profile->threads.at[0].name), REPLAY_MAX_NAME_BYTES);
    assert_int_equal(strlen(profile->functions.at[0].name), REPLAY_MAX_NAME_BYTES);
    assert_int_equal(profile->notices.count, REPLAY_MAX_NOTICES);
}

static void test_a_flood_of_threads_meets_the_memory_limit(void **state) {
    (void)state;
    AUTO(screenplay) play = begin();
    uint64_t chain[SNAPSHOT_MAX_CHAIN];
    for (size_t i = 0; i < SNAPSHOT_MAX_CHAIN; i++)
        chain[i] = 0x1001;
    for (uint32_t tid = 2; tid < 100000 && play_flush(play); tid++) {
        stack_history_deinit(&play->histories[tid % PLAY_THREADS]);
        play_snapshot(play, 1, tid, &(struct stack_snapshot){.user_chain = {chain, SNAPSHOT_MAX_CHAIN}});
    }
    assert_true(assert_partial(play, "far more than a recording of its size")->threads.count < 10000);
}

static void test_the_limits_grow_with_the_recording(void **state) {
    (void)state;
    struct replay_budget budget = {.recording_bytes = 1000, .steps = 100 << 20};
    assert_true(replay_budget_is_spent(&budget));
    budget = (struct replay_budget){.recording_bytes = 10 << 20, .steps = 100 << 20, .memory_bytes = 1 << 30};
    assert_false(replay_budget_is_spent(&budget));
}

/* Maps this test's own file, so that wild addresses meet real tables and real instructions. */
static uint64_t map_own_file(struct screenplay *play) {
    g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct elf_identity identity;
    assert_null(elf_identity_read(fd, &identity));
    Hp__HostCopy copy = {.target_path = "/target/app", .host_path = path};
    PLAY_HOST(play, HOST_COPY, host_copy, &copy);
    Hp__Module module = {.id = 1,
                         .path = copy.target_path,
                         .identity = {identity.size, identity.bytes},
                         .identity_is_hash = identity.is_hash,
                         .problem = ""};
    PLAY_AGENT(play, MODULE, module, &module);
    extern const char etext[], __executable_start[]; // NOLINT(*-reserved-identifier,cert-dcl*): the linker's name
    return (uint64_t)(etext - __executable_start);
}

static void play_random_sample(struct screenplay *play, GRand *random, uint32_t pid, uint32_t tid, int32_t code_bytes) {
    enum {
        SP = 0x7000000,
        WORDS = 32
    };
    struct stack_word words[WORDS];
    uint64_t chain[4];
    struct stack_snapshot snapshot = {.word_bytes = 8,
                                      .regs_mask = UINT64_MAX,
                                      .stack_addr = SP,
                                      .stack_bytes = 8 * WORDS,
                                      .words = words,
                                      .word_count = WORDS,
                                      .user_chain = {chain, ARRAY_LENGTH(chain)}};
    for (uint64_t i = 0; i < WORDS; i++) {
        uint64_t in_code = chain[i % ARRAY_LENGTH(chain)] = (uint64_t)g_rand_int_range(random, 1, code_bytes);
        snapshot.regs[i] = SP + UINT64_C(8) * (uint64_t)g_rand_int_range(random, -2, 2 * WORDS);
        words[i] = (struct stack_word){SP + 8 * (WORDS - 1 - i), g_rand_boolean(random) ? in_code : snapshot.regs[i]};
    }
    stack_history_deinit(&play->histories[tid]);
    play_snapshot(play, pid, tid, &snapshot);
}

static void test_random_tasks_and_stacks_give_a_valid_profile(void **state) {
    (void)state;
    AUTO(screenplay) play = screenplay_create(HP__UNWIND_MODE__DWARF);
    uint64_t code_bytes = map_own_file(play);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    enum {
        ROUNDS = 5000
    };
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t ids[4];
        for (size_t i = 0; i < ARRAY_LENGTH(ids); i++)
            ids[i] = (uint32_t)g_rand_int_range(random, 0, 4);
        play_task(play, (Hp__Task){.kind = g_rand_int_range(random, 0, 7),
                                   .pid = ids[0],
                                   .tid = ids[1],
                                   .parent_pid = ids[2],
                                   .parent_tid = ids[3],
                                   .size_bytes = code_bytes,
                                   .module = round % 8 > 0});
        play_switch(play, ids[2], g_rand_int_range(random, 0, 6));
        play_random_sample(play, random, ids[3], ids[1], (int32_t)code_bytes);
    }
    const struct profile *profile = play_end(play);
    assert_null(profile->run.incomplete);
    assert_int_equal(profile->samples.count, ROUNDS);
    assert_int_equal(profile->modules.at[0].symbols >= MODULE_FUNCTIONS, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_impossible_batches),
        cmocka_unit_test(test_impossible_records),
        cmocka_unit_test(test_long_names_and_many_notices_are_cut),
        cmocka_unit_test(test_a_flood_of_threads_meets_the_memory_limit),
        cmocka_unit_test(test_the_limits_grow_with_the_recording),
        cmocka_unit_test(test_random_tasks_and_stacks_give_a_valid_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
