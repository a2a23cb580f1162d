#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/symbolize/demangle.h"

static void test_names(void **state) {
    (void)state;
    static const char *const names[][2] = {
        {"work.constprop.0.isra.0.cold", "work"},
        {"work.part.12", "work"},
        {"work.cold.3", "work"},
        {"work.lto_priv.0", "work"},
        {"work.__uniq.2038.llvm.1234567", "work"},
        {"nested.0", "nested"},
        {"main._omp_fn.1", "main._omp_fn.1"},
        {"runtime.init.0", "runtime.init.0"},
        {"main.part", "main.part"},
        {".cold", ".cold"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZNK3geo5Shape4areaEv.isra.0", "geo::Shape::area"},
        {"_Z4workIiET_S0_._omp_fn.0", "work<int>._omp_fn.0"},
        {"_Zebra", "_Zebra"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write"},
        {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h44ae9ac0c52c0bc1E", "app::main::{{closure}}"},
        {"_RNvNtCs1234_5alloc3vec4grow", "alloc::vec::grow"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *plain = symbol_without_suffixes(names[i][0]);
        g_autofree char *demangled = demangle(plain, false);
        assert_string_equal(demangled ? demangled : plain, names[i][1]);
    }
}

static void test_parameters_come_without_the_return_type(void **state) {
    (void)state;
    g_autofree char *name = demangle("_Z4workIiET_S0_PKc", true);
    assert_string_equal(name, "work<int>(int, char const*)");
}

static void test_long_name_is_demangled(void **state) {
    (void)state;
    g_autofree char *letters = g_strnfill(3000, 'a');
    g_autofree char *symbol = g_strdup_printf("_Z3000%sv", letters);
    g_autofree char *name = demangle(symbol, false);
    assert_string_equal(name, letters);
}

static void test_name_that_doubles_at_each_step_is_cut(void **state) {
    (void)state;
    g_autoptr(GString) symbol = g_string_new("_Z1f1pIiiE");
    for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
        g_string_append_printf(symbol, "S_IS%c_S%c_E", *step, *step);
    g_autofree char *name = demangle(symbol->str, true);
    assert_int_equal(strlen(name), DEMANGLED_MAX_BYTES);
    assert_true(g_str_has_suffix(name, "..."));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_parameters_come_without_the_return_type),
        cmocka_unit_test(test_long_name_is_demangled),
        cmocka_unit_test(test_name_that_doubles_at_each_step_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
