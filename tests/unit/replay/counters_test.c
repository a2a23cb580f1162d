/* Counters from their records to the profile: scaling, what is unavailable, and records that no agent would write. */
#include "tests/unit/replay/screenplay.h"

#include <math.h>
#include <string.h>

#include "host/replay/counter_facts.h"

/* Sends one core type, and `counter` twice over if `count` is 2. */
static struct screenplay *begin(Hp__Counter counter, size_t count) {
    struct screenplay *play = screenplay_create(HP__UNWIND_MODE__NONE);
    Hp__CoreType type = HP__CORE_TYPE__INIT;
    type.cpus = (uint32_t[]){0, 1, 2, 5, 7, 8};
    type.n_cpus = 6;
    Hp__Platform platform = HP__PLATFORM__INIT;
    platform.core_types = (Hp__CoreType *[]){&type};
    platform.n_core_types = 1;
    PLAY_AGENT(play, PLATFORM, platform, &platform);
    counter.name = "cycles";
    counter.problem = counter.remedy = counter.uncore_pmu = counter.unit = "";
    Hp__Event *events[] = {&(Hp__Event){.name = "cpu-clock"}, &(Hp__Event){.name = "cycles"}};
    Hp__Collection collection = {
        .n_events = 2, .events = events, .n_counters = count, .counters = (Hp__Counter *[]){&counter, &counter}};
    PLAY_AGENT(play, COLLECTION, collection, &collection);
    return play;
}

static Hp__Readings readings_of(uint64_t time_ns, uint32_t *counter, uint64_t values[3]) {
    return (Hp__Readings){.time_ns = time_ns,
                          .n_counter = 1,
                          .counter = counter,
                          .n_count = 1,
                          .count = &values[0],
                          .n_enabled_ns = 1,
                          .enabled_ns = &values[1],
                          .n_running_ns = 1,
                          .running_ns = &values[2]};
}

static void read_counter(struct screenplay *play, uint64_t time_ns, uint64_t count, uint64_t enabled_ns,
                         uint64_t running_ns) {
    Hp__Readings readings = readings_of(time_ns, &(uint32_t){0}, (uint64_t[]){count, enabled_ns, running_ns});
    assert_true(PLAY_AGENT(play, READINGS, readings, &readings));
}

static void sample_counter(struct screenplay *play, uint64_t period) {
    play_sample(play, 1, 1, 0x1000);
    play->events[play->samples.n_event - 1] = 1;
    play->periods[play->samples.n_period - 1] = period;
}

static void totals_and_samples_are_scaled_alike(void **state) {
    (void)state;
    AUTO(screenplay) play = begin((Hp__Counter){.group = 1, .event = 1, .period = 100}, 1);
    play_sample(play, 1, 1, 0x1000);
    sample_counter(play, 100);
    read_counter(play, 1000, 150, 800, 200);
    const struct profile *profile = play_end(play);
    assert_string_equal(profile->core_types.at[0].cpus, "0-2,5,7-8");
    assert_int_equal(profile->counters.at[0].count, 600);
    assert_int_equal(profile->counters.at[0].count_per_sample, 400);
    assert_int_equal(profile->events.at[1].total_count, 600);
    assert_int_equal(profile->samples.at[0].period, PLAY_TICK_NS);
    assert_int_equal(profile->samples.at[1].period, 400);
}

static void enough_samples_share_the_whole_count(void **state) {
    (void)state;
    AUTO(screenplay) play = begin((Hp__Counter){.group = 1, .event = 1, .period = 100}, 1);
    for (int i = 0; i < 20; i++)
        sample_counter(play, 100);
    read_counter(play, 1000, 6000, 800, 400);
    const struct profile *profile = play_end(play);
    assert_int_equal(profile->counters.at[0].count_per_sample, 12000 / 20);
    assert_int_equal(profile->samples.at[0].period, 12000 / 20);
}

static void a_span_grows_until_its_counter_has_run(void **state) {
    (void)state;
    AUTO(screenplay) play = begin((Hp__Counter){.group = 1, .over_time = true}, 1);
    read_counter(play, 100, 10, 100, 50);
    read_counter(play, 200, 10, 200, 50);
    read_counter(play, 300, 40, 300, 100);
    read_counter(play, 400, 40, 300, 100); /* the program slept */
    read_counter(play, 50, 5, 5, 5);
    const struct profile *profile = play_end(play);
    const uint64_t expected[][3] = {{0, 100, 20}, {100, 300, 120}, {300, 400, 0}};
    assert_int_equal(profile->intervals.count, ARRAY_LENGTH(expected));
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++) {
        const struct profile_interval *span = &profile->intervals.at[i];
        assert_memory_equal(((uint64_t[]){span->start_ns, span->end_ns, span->count}), expected[i], sizeof *expected);
    }
}

static void a_counter_that_was_never_read_or_never_ran_has_no_count(void **state) {
    (void)state;
    for (int was_read = 0; was_read < 2; was_read++) {
        AUTO(screenplay) play = begin((Hp__Counter){.group = 1, .event = 1, .period = 100}, 1);
        if (was_read)
            read_counter(play, 100, 0, 100, 0);
        const struct profile_counter *counter = play_cut(play, NULL)->counters.at;
        assert_non_null(strstr(counter->problem, was_read ? "never" : "ends before"));
        assert_int_equal(counter->event, PROFILE_NONE);
    }
}

static void extreme_numbers_saturate(void **state) {
    (void)state;
    AUTO(screenplay) play = begin((Hp__Counter){.group = 1, .event = 1, .over_time = true, .scale = NAN}, 1);
    sample_counter(play, UINT64_MAX);
    read_counter(play, 1, UINT64_MAX, UINT64_MAX, 1);
    const struct profile *profile = play_end(play);
    assert_true(profile->counters.at[0].count == UINT64_MAX && profile->samples.at[0].period == UINT64_MAX);
    assert_true(profile->counters.at[0].scale == 0);
}

static void impossible_counters_end_the_replay(void **state) {
    (void)state;
    const Hp__Counter counters[] = {{.core_type = 1}, {.event = 2}, {.event = 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(counters); i++) {
        AUTO(screenplay) play = begin(counters[i], 2);
        const struct profile *profile = play_end(play);
        assert_non_null(strstr(profile->run.incomplete, "list of counters"));
        assert_int_equal(profile->counters.count, 0);
    }
}

static void impossible_readings_end_the_replay(void **state) {
    (void)state;
    for (int way = 0; way < 3; way++) {
        AUTO(screenplay) play = begin((Hp__Counter){.group = 1}, 1);
        Hp__Readings readings = readings_of(way == 0 ? UINT64_MAX : 1, &(uint32_t){way == 1}, (uint64_t[]){1, 1, 1});
        readings.n_running_ns = way != 2;
        assert_false(PLAY_AGENT(play, READINGS, readings, &readings));
        assert_non_null(play_end(play)->counters.at[0].problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_and_samples_are_scaled_alike),
        cmocka_unit_test(enough_samples_share_the_whole_count),
        cmocka_unit_test(a_span_grows_until_its_counter_has_run),
        cmocka_unit_test(a_counter_that_was_never_read_or_never_ran_has_no_count),
        cmocka_unit_test(extreme_numbers_saturate),
        cmocka_unit_test(impossible_counters_end_the_replay),
        cmocka_unit_test(impossible_readings_end_the_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
