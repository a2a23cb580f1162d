/* The task views and the task filter, on a run of 200 ms whose first half is 100 tasks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/clock.h"
#include "tests/unit/analysis/view_output.h"
#include "tests/unit/profile/synthetic_profile.h"

/* "step" takes 1 to 100 microseconds, and 10 more were lost. "stuck" begins at 150 ms and never ends. */
static int set_up(void **state) {
    struct synthetic synthetic = synthetic_begin();
    synthetic_time(&synthetic, "main|early", 120);
    synthetic_time(&synthetic, "main|late", 80);
    struct profile_builder *builder = synthetic.builder;
    uint32_t step = profile_builder_add_span_label(
        builder, &(struct profile_span_label){"step", "app", SPAN_NESTED, .lost_count = 10, .lost_ns = 950000});
    uint32_t stuck =
        profile_builder_add_span_label(builder, &(struct profile_span_label){.name = "stuck", .domain = ""});
    for (uint64_t i = 0; i < 100; i++)
        profile_builder_add_span(builder, &(struct profile_span){.begin_ns = i * NS_PER_MS,
                                                                 .end_ns = i * NS_PER_MS + (i + 1) * 1000,
                                                                 .label = step,
                                                                 .thread = 1});
    profile_builder_add_span(
        builder, &(struct profile_span){150 * NS_PER_MS, 200 * NS_PER_MS, .label = stuck, .is_unfinished = true});
    profile_builder_add_pause(builder, &(struct profile_pause){.begin_ns = 160 * NS_PER_MS, .end_ns = 170 * NS_PER_MS});
    *state = synthetic_finish(&synthetic);
    return 0;
}

static int tear_down(void **state) {
    profile_destroy(*state);
    return 0;
}

static void expect_rows(void **state, struct view_request request, const char *keys, const char *expected) {
    g_autofree char *rows = view_rows(*state, &request, keys);
    assert_string_equal(rows, expected);
}

static void test_lost_and_unfinished_tasks_count_but_have_no_percentiles(void **state) {
    struct view_request request = {.view = "tasks"};
    expect_rows(state, request, "task,count,total_s,unfinished,lost", "stuck,1,0.05,1,0 step,110,0.006,0,10");
    expect_rows(state, request, "p50_s,p99_s,max_s", "null,null,null 5e-05,9.9e-05,0.0001");
}

static void test_a_time_filter_cuts_totals_and_cannot_place_lost_tasks(void **state) {
    struct view_request request = {.view = "tasks", .filters = {.from_ns = 99 * NS_PER_MS, .to_ns = 160 * NS_PER_MS}};
    expect_rows(state, request, "task,count,total_s,lost", "stuck,1,0.01,0 step,1,0.0001,null");
}

static void test_the_filter_keeps_a_task_on_its_own_thread_and_outside_pauses(void **state) {
    struct filters filters = {.tasks = NAMES("stuck")};
    expect_rows(state, (struct view_request){.view = "tasks", .filters = filters}, "task,top_functions", "stuck,late");
    AUTO(selection) selection = NULL;
    assert_null(selection_create(*state, &filters, &selection));
    assert_int_equal(selection_thread_ns(selection, 0, 0, UINT64_MAX), 40 * NS_PER_MS);
    assert_int_equal(selection_thread_ns(selection, 1, 0, UINT64_MAX), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lost_and_unfinished_tasks_count_but_have_no_percentiles),
        cmocka_unit_test(test_a_time_filter_cuts_totals_and_cannot_place_lost_tasks),
        cmocka_unit_test(test_the_filter_keeps_a_task_on_its_own_thread_and_outside_pauses),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
