#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "common/memory.h"
#include "host/report/function_name.h"

static void test_short_forms(void **state G_GNUC_UNUSED) {
    static const struct {
        const char *name;
        const char *without_parameters;
        const char *without_either;
    } names[] = {
        {"main", "main", "main"},
        {"", "", ""},
        {"a::f<b<int> >(void (*)(int)) const &", "a::f<b<int> >", "a::f"},
        {"(anonymous namespace)::f(int)", "(anonymous namespace)::f", "(anonymous namespace)::f"},
        {"(anonymous namespace)::f", "(anonymous namespace)::f", "(anonymous namespace)::f"},
        {"f()::{lambda(int)#1}::operator()(int) const", "f()::{lambda(int)#1}::operator()",
         "f()::{lambda(int)#1}::operator()"},
        {"A::operator()", "A::operator()", "A::operator()"},
        {"A<int>::operator<<(long)", "A<int>::operator<<", "A::operator<<"},
        {"A<int>::operator->() const", "A<int>::operator->", "A::operator->"},
        {"<a::B<T> as c::D>::next", "<a::B<T> as c::D>::next", "<a::B as c::D>::next"},
        {"un<balanced)", "un<balanced)", "un<balanced)"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        g_autofree char *bare = function_name_without_parameters(names[i].name);
        g_autofree char *plain = function_name_without_templates(bare, "");
        assert_string_equal(bare, names[i].without_parameters);
        assert_string_equal(plain, names[i].without_either);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_short_forms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
