#include "host/profile/switches.h"
#include "tests/unit/replay/screenplay.h"

#include <fcntl.h>
#include <string.h>

#include "common/elf_identity.h"
#include "tests/unit/unwind/tiny_module.h"

#define KERNEL UINT64_C(0xffffffff81000000)

/* Process 1, with /target/a at 0x1000 and JIT code at 0x9000. /target/b is known, and not mapped yet. */
static struct screenplay *begin(Hp__UnwindMode unwind) {
    struct screenplay *play = screenplay_create(unwind);
    play_module(play, 1, "/target/a", "AAAA");
    play_module(play, 2, "/target/b", "BBBB");
    PLAY_TASK(play, START, .pid = 1, .tid = 1, .name = "app");
    PLAY_TASK(play, MAPPING, .pid = 1, .tid = 1, .runtime_addr = 0x1000, .size_bytes = 0x3000, .module = 1);
    PLAY_TASK(play, MAPPING, .pid = 1, .tid = 1, .runtime_addr = 0x9000, .size_bytes = 0x1000);
    return play;
}

static void test_a_sample_sees_the_mappings_of_its_time(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
    play_sample(play, 1, 1, 0x2010);
    PLAY_TASK(play, MAPPING, .pid = 1, .runtime_addr = 0x2000, .size_bytes = 0x1000, .file_offset = 0x500, .module = 2);
    play_sample(play, 1, 1, 0x2010);
    play_sample(play, 1, 1, 0x3010);
    play_sample(play, 1, 1, 0x5000);
    const struct profile *profile = play_end(play);
    assert_string_equal(play_describe(play, 0), "app/app: [cut] [a]@1010");
    assert_string_equal(play_describe(play, 1), "app/app: [cut] [b]@510");
    assert_string_equal(play_describe(play, 2), "app/app: [cut] [a]@2010");
    assert_string_equal(play_describe(play, 3), "app/app: [cut] [unknown]@0");
    assert_int_equal(profile->samples.at[0].end, STACK_END_NO_MODULE);
    assert_int_equal(profile->modules.at[0].symbols, MODULE_NOT_FOUND);
    assert_string_equal(profile->modules.at[0].build_id, "41414141");
    assert_non_null(profile->modules.at[0].searched);
    assert_null(profile->run.incomplete);
}

static void test_forks_execs_and_reused_ids(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
    PLAY_TASK(play, START, .pid = 2, .tid = 2, .parent_pid = 1, .parent_tid = 1);
    play_sample(play, 2, 2, 0x1001);
    PLAY_TASK(play, EXEC, .pid = 2, .tid = 2, .name = "tool");
    play_sample(play, 2, 2, 0x1001);
    PLAY_TASK(play, MAPPING, .pid = 2, .runtime_addr = 0x1000, .size_bytes = 0x1000, .module = 2);
    play_sample(play, 2, 2, 0x1001);
    play_sample(play, 1, 1, 0x1001);
    PLAY_TASK(play, EXIT, .pid = 2, .tid = 2);
    uint64_t exit_ns = play->now_ns;
    stack_history_deinit(&play->histories[2]);
    PLAY_TASK(play, START, .pid = 2, .tid = 2, .parent_pid = 1, .parent_tid = 1);
    play_sample(play, 2, 2, 0x1002);
    const struct profile *profile = play_end(play);
    const char *const expected[] = {"app/app: [cut] [a]@1", "tool/tool: [cut] [unknown]@0", "tool/tool: [cut] [b]@1",
                                    "app/app: [cut] [a]@1", "app/app: [cut] [a]@2"};
    for (uint32_t i = 0; i < ARRAY_LENGTH(expected); i++)
        assert_string_equal(play_describe(play, i), expected[i]);
    assert_int_equal(profile->processes.count, 4);
    assert_int_equal(profile->threads.at[1].end_ns, profile->threads.at[2].start_ns);
    assert_int_equal(profile->threads.at[2].end_ns, exit_ns);
    assert_int_equal(profile->threads.at[0].end_ns, profile->run.elapsed_ns);
}

static void test_threads_inherit_names_and_need_no_announcement(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
    PLAY_TASK(play, START, .pid = 1, .tid = 2, .parent_pid = 1, .parent_tid = 1);
    PLAY_TASK(play, NAME, .pid = 1, .tid = 2, .name = "pool");
    PLAY_TASK(play, START, .pid = 1, .tid = 3, .parent_pid = 1, .parent_tid = 2);
    PLAY_TASK(play, START, .pid = 5, .tid = 5, .parent_pid = 1, .parent_tid = 1);
    PLAY_TASK(play, EXEC, .pid = 5, .tid = 5, .name = "at once");
    play_sample(play, 1, 3, 0x1000);
    play_sample(play, 1, 4, 0x1000);
    play_sample(play, 6, 6, 0x1000);
    const struct profile *profile = play_end(play);
    assert_string_equal(play_describe(play, 0), "app/pool: [cut] [a]@0");
    assert_string_equal(play_describe(play, 1), "app/app: [cut] [a]@0");
    assert_string_equal(play_describe(play, 2), "[unknown]/[unknown]: [cut] [unknown]@0");
    assert_int_equal(profile->processes.count, 3);
    assert_string_equal(profile->processes.at[1].name, "at once");
}

static void test_switches_go_to_the_holder_of_the_id_at_their_time(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
    for (int life = 0; life < 2; life++) {
        PLAY_TASK(play, START, .pid = 1, .tid = 2, .parent_pid = 1, .parent_tid = 1);
        play_switch(play, 2, life ? HP__SWITCHES__KIND__PREEMPTED : HP__SWITCHES__KIND__BLOCKED);
        PLAY_TASK(play, EXIT, .pid = 1, .tid = 2);
        play_switch(play, 2, HP__SWITCHES__KIND__OUT);
    }
    const struct profile *profile = play_end(play);
    assert_int_equal(profile->switches.count, 2);
    struct switch_reader reader = switch_reader_over(profile);
    for (uint32_t life = 0; life < 2; life++) {
        assert_true(switch_reader_next(&reader));
        assert_int_equal(reader.change.thread, 1 + life);
        assert_int_equal(reader.change.state, life ? THREAD_PREEMPTED : THREAD_BLOCKED);
    }
}

static void test_modules_with_one_identity_are_one(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
    play_module(play, 3, "/container/a", "AAAA");
    play_module(play, 4, "/target/secret", "");
    for (uint32_t id = 3; id <= 4; id++) {
        play_sample(play, 1, 1, 0x1001);
        PLAY_TASK(play, MAPPING, .pid = 1, .runtime_addr = 0x1000, .size_bytes = 0x1000, .module = id);
    }
    play_sample(play, 1, 1, 0x1001);
    const struct profile *profile = play_end(play);
    assert_int_equal(profile->samples.at[0].stack, profile->samples.at[1].stack);
    assert_int_equal(profile->modules.count, 2);
    assert_string_equal(profile->modules.at[1].problem, "permission denied");
}

static void test_kernel_frames_and_late_symbols(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__FRAME_POINTERS);
    uint64_t kernel[] = {KERNEL + 0x20, KERNEL + 0x10};
    uint64_t user[] = {0x9000, 0x9020};
    play_snapshot(play, 1, 1, &(struct stack_snapshot){.user_chain = {user, 2}, .kernel_chain = {kernel, 2}});
    PLAY_TASK(play, START, .pid = 7, .tid = 7, .name = "kworker");
    play_snapshot(play, 7, 7, &(struct stack_snapshot){.kernel_chain = {kernel, 2}});
    PLAY_TASK(play, START, .pid = 2, .tid = 2, .parent_pid = 1, .parent_tid = 1);
    play_sample(play, 2, 2, 0x9000);
    PLAY_TASK(play, EXIT, .pid = 1, .tid = 1);
    play_symbol(play, 0, KERNEL, "entry.constprop.0", "");
    play_symbol(play, 0, KERNEL + 0x20, "write", "ext4");
    play_symbol(play, 1, 0x9000, "discarded", "");
    play_symbol(play, 1, 0x9000, "hot", "");
    play_symbol(play, 1, 0x9010, "loop.cold", "");
    const struct profile *profile = play_end(play);
    assert_string_equal(play_describe(play, 0),
                        "app/app: [cut] loop.cold@901f hot@9000 entry@ffffffff8100000f write@ffffffff81000020");
    assert_string_equal(play_describe(play, 1), "kworker/kworker: entry@ffffffff8100000f write@ffffffff81000020");
    assert_string_equal(play_describe(play, 2), "app/app: [cut] [jit]@9000");
    assert_string_equal(profile->modules.at[2].name, "[ext4]");
    assert_true(profile->modules.at[2].is_kernel);
}

static void test_without_stacks_there_is_one_frame(void **state) {
    (void)state;
    AUTO(screenplay) play = begin(HP__UNWIND_MODE__NONE);
    uint64_t kernel = KERNEL;
    uint64_t user = 0x1000;
    play_snapshot(play, 1, 1, &(struct stack_snapshot){.user_chain = {&user, 1}, .kernel_chain = {&kernel, 1}});
    play_sample(play, 1, 1, 0x1000);
    play_snapshot(play, 1, 1, &(struct stack_snapshot){0});
    const struct profile *profile = play_end(play);
    assert_string_equal(play_describe(play, 0), "app/app: [cut] [kernel]@ffffffff81000000");
    assert_string_equal(play_describe(play, 1), "app/app: [cut] [a]@0");
    assert_string_equal(play_describe(play, 2), "app/app: [cut] [unknown]@0");
    assert_int_equal(profile->samples.at[1].end, STACK_END_NOT_COLLECTED);
}

static void test_an_uploaded_program_of_an_unknown_machine_has_a_flat_profile(void **state) {
    (void)state;
    enum {
        K1OM = 181
    };
    AUTO(screenplay) play = screenplay_create(HP__UNWIND_MODE__FRAME_POINTERS);
    Hp__Platform platform = HP__PLATFORM__INIT;
    platform.elf_machine = K1OM;
    PLAY_AGENT(play, PLATFORM, platform, &platform);
    const struct tiny_function functions[] = {{.name = "setup"}, {.name = "solve"}, {0}};
    uint64_t text_offset = 0;
    g_autofree char *path =
        tiny_module_write(&(struct tiny_module){K1OM, functions, .has_symbols = true}, &text_offset);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct elf_identity identity;
    assert_null(elf_identity_read(fd, &identity));
    Hp__HostCopy copy = {.target_path = "/tmp/uploaded", .host_path = path};
    PLAY_HOST(play, HOST_COPY, host_copy, &copy);
    Hp__Module module = {.id = 1,
                         .path = copy.target_path,
                         .identity = {identity.size, identity.bytes},
                         .identity_is_hash = true,
                         .problem = ""};
    PLAY_AGENT(play, MODULE, module, &module);
    PLAY_TASK(play, START, .pid = 1, .tid = 1, .name = "app");
    PLAY_TASK(play, MAPPING, .pid = 1, .runtime_addr = 0x400000, .size_bytes = 0x1000, .file_offset = text_offset,
              .module = 1);
    play_sample(play, 1, 1, 0x400108);
    const struct profile *profile = play_end(play);
    unlink(path);
    assert_string_equal(play_describe(play, 0), "app/app: [cut] solve@1108");
    assert_int_equal(profile->samples.at[0].end, STACK_END_UNSUPPORTED);
    assert_int_equal(profile->modules.at[0].symbols, MODULE_FUNCTIONS);
}

static void test_totals_and_outcome(void **state) {
    (void)state;
    for (uint64_t user_ns = 10; user_ns <= 100; user_ns += 90) {
        AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
        uint64_t counts[] = {1, 2, 3};
        Hp__Totals totals = {
            .elapsed_ns = 5000000000, .cpu_ns = 50, .lost_in_ring = 4, .n_event_counts = 3, .event_counts = counts};
        PLAY_AGENT(play, TOTALS, totals, &totals);
        Hp__Notice notice = {.message = "no kernel frames", .remedy = ""};
        PLAY_AGENT(play, NOTICE, notice, &notice);
        PLAY_HOST(play, NOTICE, notice, &notice);
        Hp__Outcome outcome = {.cause = HP__OUTCOME__CAUSE__SIGNALED, .code = 11, .user_ns = user_ns, .system_ns = 5};
        PLAY_AGENT(play, OUTCOME, outcome, &outcome);
        PLAY_HOST(play, CLOSING, closing, &(Hp__Closing){.failure = ""});
        const struct profile *profile = play_cut(play, NULL);
        assert_int_equal(profile->run.cpu_ns, user_ns == 10 ? 50 : 105);
        assert_int_equal(profile->run.elapsed_ns, totals.elapsed_ns);
        assert_int_equal(profile->run.lost_in_ring, 4);
        assert_int_equal(profile->run.exit_status, 139);
        assert_int_equal(profile->events.at[1].total_count, 2);
        assert_int_equal(profile->notices.count, 1);
        assert_null(profile->notices.at[0].remedy);
        assert_null(profile->run.incomplete);
    }
}

static void test_each_way_to_end_early_is_named(void **state) {
    (void)state;
    static const struct {
        char *closing;
        const char *damage, *expected;
    } endings[] = {{NULL, NULL, "stops short"},
                   {NULL, "bad checksum", "bad checksum"},
                   {"link lost", NULL, "link lost"},
                   {"", NULL, "never said"}};
    for (size_t i = 0; i < ARRAY_LENGTH(endings); i++) {
        AUTO(screenplay) play = begin(HP__UNWIND_MODE__DWARF);
        play_sample(play, 1, 1, 0x1000);
        if (endings[i].closing)
            PLAY_HOST(play, CLOSING, closing, &(Hp__Closing){.failure = endings[i].closing});
        const struct profile *profile = play_cut(play, endings[i].damage);
        assert_non_null(strstr(profile->run.incomplete, endings[i].expected));
        assert_int_equal(profile->samples.count, 1);
        assert_false(profile->run.has_cpu_time || profile->run.has_exit_status);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sample_sees_the_mappings_of_its_time),
        cmocka_unit_test(test_forks_execs_and_reused_ids),
        cmocka_unit_test(test_threads_inherit_names_and_need_no_announcement),
        cmocka_unit_test(test_switches_go_to_the_holder_of_the_id_at_their_time),
        cmocka_unit_test(test_modules_with_one_identity_are_one),
        cmocka_unit_test(test_kernel_frames_and_late_symbols),
        cmocka_unit_test(test_without_stacks_there_is_one_frame),
        cmocka_unit_test(test_an_uploaded_program_of_an_unknown_machine_has_a_flat_profile),
        cmocka_unit_test(test_totals_and_outcome),
        cmocka_unit_test(test_each_way_to_end_early_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
