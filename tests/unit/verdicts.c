/* Mends two ways in which cmocka passes what it should not. The linker sends every unit test's calls here. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum {
    EXIT_SKIPPED = 77
};

static bool has_skipped;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker chooses these names. */
__typeof__(_skip) __real__skip, __wrap__skip;
__typeof__(_cmocka_run_group_tests) __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;
__typeof__(_assert_float_equal) __real__assert_float_equal, __wrap__assert_float_equal;

void __wrap__skip(const char *file, int line) {
    has_skipped = true;
    __real__skip(file, line);
}

/* cmocka's own status is 0 whether or not a test was skipped. */
int __wrap__cmocka_run_group_tests(const char *name, const struct CMUnitTest *tests, size_t count,
                                   CMFixtureFunction set_up, CMFixtureFunction tear_down) {
    if (__real__cmocka_run_group_tests(name, tests, count, set_up, tear_down) != 0)
        return 1;
    return has_skipped ? EXIT_SKIPPED : 0;
}

/* cmocka takes NaN, which is what an unavailable metric is, and infinity to equal any number. */
void __wrap__assert_float_equal(float a, float b, float epsilon, const char *file, int line) {
    _assert_true(isfinite(a) && isfinite(b), "a value is not a finite number", file, line);
    __real__assert_float_equal(a, b, epsilon, file, line);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */
