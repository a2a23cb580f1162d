/* A user's own table: what it can do, how it may be written, and how its mistakes are reported. */
#include <glib.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/metric/counted_run.h"

static const char example[] = "# Mine\n"
                              "[events]\n"
                              "splits = r41d0 period=1009 precise # a comment\n"
                              "\n"
                              "[formulas]\n"
                              "split_share = 100 * splits\n"
                              "              / instructions\n"
                              "[thresholds]\n"
                              "split_share > 2\n"
                              "cpi none\n"
                              "[metric split_share]\n"
                              "unit = share\n"
                              "group = l1\n"
                              "parent = l1_hit_rate\n";

static void check_example(const char *text) {
    AUTO(counted_run)
    run = counted_run_create(table_named("generic", text), "splits=5 SPLITS=5 instructions=100 cycles=900", 0,
                             counted_run_scope);
    const struct metric_value *value = counted_run_value(run, "split_share");
    assert_float_equal(value->value, 5, 0);
    assert_int_equal(value->standing, METRIC_FLAGGED);
    assert_string_equal(value->metric->id, "split_share");
    assert_string_equal(value->metric->unit, "%");
    assert_string_equal(value->metric->parent->id, "l1_hit_rate");
    assert_int_equal(value->metric->group, METRIC_GROUP_L1);
    assert_true(value->metric->is_headline);
    assert_int_equal(metric_table_find_event(run->table, "splits")->period, 1009);
    assert_int_equal(counted_run_value(run, "cpi")->standing, METRIC_UNJUDGED);
}

static void line_ends_case_and_spacing_are_harmless(void **state) {
    (void)state;
    static const char *const changes[][2] = {
        {"\n", "\r\n"}, {"\n", "\r"},   {"\n", " \t\n\n"}, {" = ", "="}, {" = ", "\xc2\xa0=\xc2\xa0"},
        {" ", "\t"},    {"\n", "\n  "}, {"]", " ]"},       {"[", "[ "},  {"# Mine", "\xef\xbb\xbf# caf\xc3\xa9"},
    };
    check_example(example);
    g_autofree char *upper = g_ascii_strup(example, -1);
    check_example(upper);
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        g_autoptr(GString) text = g_string_new(example);
        g_string_replace(text, changes[i][0], changes[i][1], 0);
        check_example(text->str);
    }
}

static void a_users_formula_comes_before_the_built_in_one(void **state) {
    (void)state;
    const char *text = "[events]\nops = r1\n[formulas]\nipc = ops / cycles";
    AUTO(counted_run)
    own = counted_run_create(table_named("generic", text), "ops=30 instructions=20 cycles=10", 0, counted_run_scope);
    assert_float_equal(counted_run_value(own, "ipc")->value, 3, 0);
    AUTO(counted_run)
    fallen = counted_run_create(table_named("generic", text), "instructions=20 cycles=10", 0, counted_run_scope);
    assert_float_equal(counted_run_value(fallen, "ipc")->value, 2, 0);
}

static void a_file_for_another_cpu_is_left_out(void **state) {
    (void)state;
    const struct metric_file file = {"mine", "[table]\nmatch = part=0xd03\n[formulas]\nmine = LD_DEP_STALL"};
    for (uint32_t part = 0xd03; part <= 0xd04; part++) {
        AUTO(metric_table) table = NULL;
        assert_null(metric_table_create(&(struct metric_cpu){.implementer = 0x41, .part = part}, &file, 1, &table));
        assert_int_equal(metric_table_find(table, "mine") != NULL, part == 0xd03);
    }
}

static void assert_error(struct error *error, const char *start) {
    if (!error || !g_str_has_prefix(error->message, start))
        fail_msg("expected \"%s\", got \"%s\"", start, error ? error->message : "no error");
    error_destroy(error);
}

static void assert_refused(const char *text, const char *start) {
    AUTO(metric_table) table = NULL;
    assert_error(metric_table_create(&(struct metric_cpu){0}, &(struct metric_file){"f", text}, 1, &table), start);
}

static void a_mistake_is_reported_with_its_place_and_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a = 1", "f:1: this line is in no section"},
        {"\r\n\r\n[formula]", "f:3: there is no section 'formula'"},
        {"[events", "f:1: the line ends where ']' should be"},
        {"[metric]", "f:1: found ']' where a name should be"},
        {"[table]\ncounter = 2", "f:2: there is no [table] key 'counter'"},
        {"[table]\ncounters = 33", "f:2: '33' is not a whole number from 0 to 32"},
        {"[table]\ncounters = 0", "f:2: a table needs at least one counter"},
        {"[table]\nmatch = model = 5", "f:2: 'model' is not a condition on the CPU"},
        {"[table]\nmatch = model=9-5", "f:2: the range 9-5 runs backwards"},
        {"[table]\nbase = zen9", "f:2: there is no built-in table 'zen9'"},
        {"[table]\nbase = common", "f:2: 'common' is only a part of other tables"},
        {"[events]\na =", "f:2: the line ends where a value should be"},
        {"[events]\na = 0x3c", "f:2: '0x3c' is not an event"},
        {"[events]\na = r1 exact", "f:2: there is no event option 'exact'"},
        {"[events]\na = r1 period = 5", "f:2: period needs '=' and a value"},
        {"[events]\na = r1 period=1", "f:2: a period under 100"},
        {"[events]\na = r1 counters=2", "f:2: the table has only 2 counters"},
        {"[events]\na = x/y/ uncore period=500", "f:2: an uncore event cannot be sampled"},
        {"[events]\na = r1\nA = r2", "f:3: the event 'A' is already on line 2"},
        {"[events]\nipc = r1", "f:2: 'ipc' is already the name of a formula"},
        {"[terms]\ncycles = 1", "f:2: 'cycles' is already the name of an event"},
        {"[terms]\ncpu_s = 1", "f:2: 'cpu_s' is already the name of a figure"},
        {"[formulas]\nmy-ratio = 1", "f:2: the name of a metric"},
        {"[formulas]\na: 1", "f:2: found ':' where '=' should be"},
        {"[formulas]\na = (1 + 2", "f:2: the line ends where ')' should be"},
        {"[formulas]\na = 1 +", "f:2: the line ends where a number, a name or '(' should be"},
        {"[formulas]\na = 1,5", "f:2: found ',' where an operator should be"},
        {"[formulas]\na = 2 \xc3\x97 3", "f:2: found the character U+00D7 where an operator should be"},
        {"[formulas]\na = 1e999", "f:2: a number is too large"},
        {"[formulas]\na = sqrt(2)", "f:2: there is no function 'sqrt'"},
        {"[formulas]\na = min(2)", "f:2: found ')' where ',' should be"},
        {"[formulas]\na = b\n[terms]\nb = cyles", "f:4: 'cyles' is no event, term or metric"},
        {"[formulas]\na = cycles-instructions", "f:2: 'cycles-instructions' is no event"},
        {"[formulas]\na = b\nb = a", "f:3: 'a' is defined in terms of itself"},
        {"[terms]\nclocks = ipc", "f:2: 'clocks' is defined in terms of itself"},
        {"[thresholds]\nipx < 1", "f:2: there is no metric 'ipx'"},
        {"[thresholds]\nipc = 1", "f:2: found '=' where '>' or '<' should be"},
        {"[thresholds]\nipc < 5%", "f:2: found '%' where an operator should be"},
        {"[thresholds]\nipc < 1 when nothing > 0", "f:2: 'nothing' is no event"},
        {"[thresholds]\nipc < 1\nipc > 3", "f:3: 'ipc' already has a threshold on line 2"},
        {"[metric ipx]\ntitle = x", "f:1: there is no metric 'ipx'"},
        {"[metric ipc]\nformula = 1", "f:2: a formula does not belong in a [metric] section"},
        {"[metric ipc]\ngroup = l3", "f:2: group: there is no value 'l3'"},
        {"[metric ipc]\nunit = a\nunit = b", "f:3: 'unit' is already on line 2"},
        {"[metric ipc]\nparent = ipx", "f:2: there is no metric 'ipx'"},
        {"[metric ipc]\nparent = ipc", "f:2: 'ipc' is among its own parents"},
        {"[metric backend_bound]\nparent = l1_bound", "f:2: 'backend_bound' is among its own parents"},
        {"[metric l1_bound]\ntitle = x\n[metric memory_bound]\nparent = l1_bound", "f:4: 'memory_bound' is among"},
        {"[metric ipc]\ntitle = \x1b[31m", "f:2: there is a control character, U+001B"},
        {"[metric ipc]\ntitle = caf\xe9", "f:2: this is not UTF-8 text"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

/* `line` is repeated, with the repetition's number for '$' and the next number for '%'. */
static char *repeated(const char *start, const char *line, unsigned count, const char *end) {
    GString *text = g_string_new(start);
    for (unsigned i = 0; i < count; i++)
        for (const char *at = line; *at; at++)
            if (*at == '$' || *at == '%')
                g_string_append_printf(text, "%u", i + (*at == '%'));
            else
                g_string_append_c(text, *at);
    return g_string_free(g_string_append(text, end), FALSE);
}

static void input_past_a_limit_is_refused(void **state) {
    (void)state;
    static const struct {
        const char *start, *line;
        unsigned count;
        const char *end, *message;
    } cases[] = {
        {"[formulas]\na = ", "(", 100000, "", "f:2: the formula has more than 32 levels of parentheses"},
        {"[formulas]\na = ", "-", 100000, "", "f:2: found '-' where a number"},
        {"[formulas]\na = 1", "+1", 256, "", "f:2: the formula has more than 512 numbers"},
        {"[formulas]\n", "a", 81, " = 1", "f:2: a name has more than 80 characters"},
        {"[formulas]\n", "a$ = 1\n", 257, "", "f:258: the file has more than 256 formulas"},
        {"[formulas]\n", "a$ = a%\n", 200, "a200 = 1", "f:17: formulas use each other more than 16 levels deep"},
        {"[formulas]\na0 = 1\n", "a% = a$\n", 200, "", "f:18: formulas use each other more than 16 levels deep"},
        {"[formulas]\na0 = 1\n", "a% = a$ + a$\n", 15, "",
         "f:11: with the formulas that it uses, it has more than 512"},
        {"", "# padding\n", 27000, "", "f is larger than 256 KB"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        g_autofree char *text = repeated(cases[i].start, cases[i].line, cases[i].count, cases[i].end);
        assert_refused(text, cases[i].message);
    }
    g_autofree char *longest = repeated("[formulas]\nmine = 1", "+1", 255, "");
    AUTO(counted_run) run = counted_run_create(table_named("generic", longest), "", 0, counted_run_scope);
    assert_float_equal(counted_run_value(run, "mine")->value, 256, 0);
}

static void a_file_that_is_no_table_is_refused(void **state) {
    (void)state;
    char *text = NULL;
    assert_error(metric_file_read("/nonexistent", &text), "cannot read the metric table /nonexistent: No such file");
    assert_error(metric_file_read("/", &text), "cannot read the metric table /: Is a directory");
    assert_error(metric_file_read("/dev/zero", &text), "/dev/zero is larger than 256 KB");
    assert_error(metric_file_read("/dev/null", &text), "/dev/null defines nothing");
}

/* Under the sanitizers, this finds what no list of cases would. */
static void damaged_files_are_read_or_refused(void **state) {
    (void)state;
    for (size_t at = 0; at < strlen(example); at++) {
        g_autofree char *text = g_strdup(example);
        text[at] = "\0\n (=[-9"[at % 8];
        struct metric_table *table = NULL;
        struct metric_file files[] = {{"choice", "[table]\nbase = generic"}, {"f", text}};
        struct error *error = metric_table_create(&(struct metric_cpu){0}, files, ARRAY_LENGTH(files), &table);
        if (error)
            assert_error(error, "f:");
        else
            counted_run_destroy(counted_run_create(table, "splits=5 instructions=9", 1, counted_run_scope));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_case_and_spacing_are_harmless),
        cmocka_unit_test(a_users_formula_comes_before_the_built_in_one),
        cmocka_unit_test(a_file_for_another_cpu_is_left_out),
        cmocka_unit_test(a_mistake_is_reported_with_its_place_and_cause),
        cmocka_unit_test(input_past_a_limit_is_refused),
        cmocka_unit_test(a_file_that_is_no_table_is_refused),
        cmocka_unit_test(damaged_files_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
