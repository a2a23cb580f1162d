/* Properties of the trees, on random profiles full of recursion, against sums taken straight from the stacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "tests/unit/analysis/view_output.h"
#include "tests/unit/profile/synthetic_profile.h"

enum {
    SEEDS = 200,
    FUNCTIONS = 6, /* named 'a' and onwards */
    MAX_DEPTH = 14,
    DEEP = 200000,
};

struct truth {
    uint64_t samples;
    uint64_t self[FUNCTIONS];
    uint64_t total[FUNCTIONS];
    bool calls[FUNCTIONS][FUNCTIONS]; /* by caller, then callee */
};

struct row {
    uint64_t depth;
    int function; /* negative for [truncated] */
    uint64_t self;
    uint64_t total;
};

static void add_random_stack(struct synthetic *synthetic, GRand *random, struct truth *truth) {
    g_autoptr(GString) stack = g_string_new(g_rand_int_range(random, 0, 8) ? "" : "...|");
    unsigned count = g_rand_int_range(random, 1, 6);
    bool seen[FUNCTIONS] = {0};
    int function = -1;
    for (int depth = g_rand_int_range(random, 1, MAX_DEPTH); depth > 0; depth--) {
        int caller = function;
        function = g_rand_int_range(random, 0, FUNCTIONS);
        g_string_append_printf(stack, "%s%c#%d", caller < 0 ? "" : "|", 'a' + function, g_rand_int_range(random, 1, 3));
        if (caller >= 0)
            truth->calls[caller][function] = true;
        truth->total[function] += seen[function] ? 0 : count;
        seen[function] = true;
    }
    truth->self[function] += count;
    truth->samples += count;
    synthetic_time(synthetic, stack->str, count);
}

static struct profile *random_profile(unsigned seed, struct truth *truth) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct synthetic synthetic = synthetic_begin();
    for (int stacks = g_rand_int_range(random, 1, 60); stacks > 0; stacks--)
        add_random_stack(&synthetic, random, truth);
    return synthetic_finish(&synthetic);
}

static GArray *read_rows(const struct profile *profile, const struct view_request *request, bool is_tree) {
    g_autofree char *text = view_rows(
        profile, request, is_tree ? "function,samples,total_samples,depth" : "function,samples,total_samples");
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    for (char *at = text; *at; at += *at == ' ') {
        struct row row = {.function = *at - 'a'};
        row.self = g_ascii_strtoull(strchr(at, ',') + 1, &at, 10);
        row.total = g_ascii_strtoull(at + 1, &at, 10);
        row.depth = is_tree ? g_ascii_strtoull(at + 1, &at, 10) : 0;
        g_array_append_val(rows, row);
    }
    return rows;
}

/* The sums over a row's children, or over the roots if `parent` is NULL. Checks their order on the way. */
static struct row sum_children(const GArray *rows, const struct row *parent, bool by_total) {
    const struct row *first = &g_array_index(rows, struct row, 0);
    struct row sum = {.depth = parent ? parent->depth + 1 : 0};
    uint64_t previous = UINT64_MAX;
    for (const struct row *row = parent ? parent + 1 : first; row < first + rows->len && row->depth >= sum.depth;
         row++) {
        if (row->depth != sum.depth)
            continue;
        assert_true((by_total ? row->total : row->self) <= previous);
        previous = by_total ? row->total : row->self;
        sum.self += row->self;
        sum.total += row->total;
    }
    return sum;
}

static void check_functions(const struct profile *profile, const struct truth *truth) {
    g_autoptr(GArray) rows = read_rows(profile, &(struct view_request){.view = "functions"}, false);
    assert_int_equal(sum_children(rows, NULL, false).self, truth->samples);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        assert_int_equal(row->self, truth->self[row->function]);
        assert_int_equal(row->total, truth->total[row->function]);
    }
}

static void check_top_down(const struct profile *profile, const struct truth *truth) {
    g_autoptr(GArray) rows = read_rows(profile, &(struct view_request){.view = "top-down"}, true);
    assert_int_equal(sum_children(rows, NULL, true).total, truth->samples);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        assert_int_equal(row->total, row->self + sum_children(rows, row, true).total);
    }
}

static void check_bottom_up(const struct profile *profile, const struct truth *truth, const char *const *functions) {
    g_autoptr(GArray) rows =
        read_rows(profile, &(struct view_request){"bottom-up", .filters.functions = functions}, true);
    assert_int_equal(sum_children(rows, NULL, functions != NULL).self, truth->samples);
    int chain[MAX_DEPTH + 1];
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        struct row callers = sum_children(rows, row, functions != NULL);
        assert_true(row->self <= row->total && callers.self <= row->self && callers.total <= row->total);
        assert_true(row->depth <= (uint64_t)2 * FUNCTIONS);
        chain[row->depth] = row->function;
        if (!row->depth) {
            assert_int_equal(row->self, truth->self[row->function]);
            assert_int_equal(row->total, truth->total[row->function]);
        } else if (row->function >= 0) {
            assert_true(truth->calls[row->function][chain[row->depth - 1]]);
        }
    }
}

static void check_stacks(const struct profile *profile, const struct truth *truth) {
    for (int function = 0; function < FUNCTIONS; function++) {
        if (!truth->total[function])
            continue;
        const char name[] = {(char)('a' + function), '\0'};
        g_autoptr(GArray) rows =
            read_rows(profile, &(struct view_request){"stacks", .filters.functions = NAMES(name)}, false);
        struct row sum = sum_children(rows, NULL, true);
        assert_int_equal(sum.self, truth->self[function]);
        assert_int_equal(sum.total, truth->total[function]);
    }
}

static void test_totals_hold_on_random_profiles(void **state G_GNUC_UNUSED) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct truth truth = {0};
        AUTO(profile) profile = random_profile(seed, &truth);
        check_functions(profile, &truth);
        check_top_down(profile, &truth);
        check_bottom_up(profile, &truth, NULL);
        check_bottom_up(profile, &truth, NAMES("?"));
        check_stacks(profile, &truth);
    }
}

/* A sample at every level: work that grows with the square of the depth would not end, and C recursion would crash. */
static void test_very_deep_recursion(void **state G_GNUC_UNUSED) {
    struct synthetic synthetic = synthetic_begin();
    uint32_t stack = synthetic_stack(&synthetic, "a|b|c");
    for (uint32_t depth = 0; depth < DEEP; depth++) {
        stack = profile_builder_stack(synthetic.builder, stack, 1 + depth % 2);
        profile_builder_add_sample(synthetic.builder, &(struct profile_sample){.period = 1, .stack = stack});
    }
    AUTO(profile) profile = synthetic_finish(&synthetic);

    g_autofree char *functions =
        view_rows(profile, &(struct view_request){.view = "functions"}, "function,total_samples");
    assert_string_equal(functions, "b,200000 c,200000 a,200000");
    g_autofree char *callers = view_rows(profile, &(struct view_request){.view = "bottom-up"}, "depth,function");
    assert_string_equal(callers, "0,b 1,c 2,b 3,a 0,c 1,b 2,c 3,b 4,a");
    g_autoptr(GArray) rows = read_rows(profile, &(struct view_request){.view = "top-down"}, true);
    assert_int_equal(rows->len, DEEP + 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_totals_hold_on_random_profiles),
        cmocka_unit_test(test_very_deep_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
