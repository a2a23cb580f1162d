#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sched.h>
#include <sys/resource.h>

#include "agent/collect/priority.h"
#include "common/clock.h"

static bool set_policy(int policy) {
    return sched_setscheduler(0, policy, &(struct sched_param){.sched_priority = policy == SCHED_FIFO}) == 0;
}

static bool may_be_real_time(void) {
    const struct rlimit none = {RLIM_INFINITY, RLIM_INFINITY};
    return setrlimit(RLIMIT_RTTIME, &none) == 0 && set_policy(SCHED_FIFO) && set_policy(SCHED_OTHER);
}

static int policy_at(struct priority *priority, uint64_t now_ms, uint64_t cpu_ms) {
    priority_review(priority, now_ms * NS_PER_MS, cpu_ms * NS_PER_MS);
    return sched_getscheduler(0);
}

static void the_agent_is_real_time_only_while_it_needs_little(void **state) {
    (void)state;
    if (!may_be_real_time())
        skip();
    struct priority priority;
    priority_init(&priority, true);
    assert_int_equal(policy_at(&priority, 10000, 30), SCHED_FIFO);
    assert_int_equal(policy_at(&priority, 10010, 40), SCHED_FIFO); /* too short a span to judge by */
    assert_int_equal(policy_at(&priority, 10100, 80), SCHED_OTHER);
    assert_int_equal(policy_at(&priority, 10200, 90), SCHED_FIFO);
    priority_leave_real_time(&priority);
    assert_int_equal(policy_at(&priority, 20000, 90), SCHED_OTHER);
}

static void a_limit_that_would_kill_it_keeps_it_from_real_time(void **state) {
    (void)state;
    if (!may_be_real_time())
        skip();
    assert_int_equal(setrlimit(RLIMIT_RTTIME, &(struct rlimit){200000, RLIM_INFINITY}), 0);
    struct priority priority;
    priority_init(&priority, true);
    assert_int_equal(policy_at(&priority, 10000, 0), SCHED_OTHER);
}

static void a_chosen_policy_stays(void **state) {
    (void)state;
    assert_true(set_policy(SCHED_BATCH));
    struct priority priority;
    priority_init(&priority, true);
    assert_int_equal(policy_at(&priority, 10000, 0), SCHED_BATCH);
    priority_leave_real_time(&priority);
    assert_int_equal(sched_getscheduler(0), SCHED_BATCH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_agent_is_real_time_only_while_it_needs_little),
        cmocka_unit_test(a_limit_that_would_kill_it_keeps_it_from_real_time),
        cmocka_unit_test(a_chosen_policy_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
