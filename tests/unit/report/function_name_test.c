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
        {"std::operator==<char>(int)", "std::operator==<char>", "std::operator=="},
        {"std::operator< <char>", "std::operator< <char>", "std::operator<"},
        {"std::operator<=><char>", "std::operator<=><char>", "std::operator<=>"},
        {"std::operator>>=<char>", "std::operator>>=<char>", "std::operator>>="},
        {"my_operator<int>(int)", "my_operator<int>", "my_operator"},
        {"my_operator(int)", "my_operator", "my_operator"},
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

static void test_only_long_names_are_made_brief(void **state G_GNUC_UNUSED) {
    static const char *const names[][2] = {
        {"sum<int>(long)", "sum<int>(long)"},
        {"sum<int>(std::vector<int, std::allocator<int> > const&)", "sum<int>"},
        {"std::vector<double, std::allocator<double> >::push_back", "std::vector<>::push_back"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        g_autofree char *brief = function_name_brief(names[i][0], "<>");
        assert_string_equal(brief, names[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_short_forms),
                                       cmocka_unit_test(test_only_long_names_are_made_brief)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
