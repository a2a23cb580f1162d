#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "common/memory.h"
#include "host/report/class_name.h"

static void test_classes(void **state G_GNUC_UNUSED) {
    static const char *const names[][2] = {
        {"main", "none"},
        {"", "none"},
        {"::", ""},
        {"un<balanced::f", "none"},
        {"main._omp_fn.0", "none"},
        {"sum<std::string>(std::vector<int>)", "none"},
        {"geo::Mesh<std::pair<int, a::B> >::area(c::D) const", "geo::Mesh<std::pair<int, a::B> >"},
        {"geo::distance<a::B>", "geo"},
        {"A::~A", "A"},
        {"A<(1)>(2)>::f", "A<(1)>(2)>"},
        {"A<int>::operator<<", "A<int>"},
        {"std::operator< <a::B>", "std"},
        {"std::operator-<a::B, c::D>", "std"},
        {"std::operator==<a::B>", "std"},
        {"std::operator><a::B>", "std"},
        {"A::operator->", "A"},
        {"A::operator()(b::C)", "A"},
        {"A::operator b::C<d::E>", "A"},
        {"A::operator b::C() const", "A"},
        {"A::operator new[]", "A"},
        {"operator new", "none"},
        {"my_operator<a::B>::f", "my_operator<a::B>"},
        {"(anonymous namespace)::Parser::next", "(anonymous namespace)::Parser"},
        {"non-virtual thunk to a::B::f()", "a::B"},
        {"main::{lambda(a::B)#1}::operator()", "none"},
        {"A::run(int)::{lambda()#2}::operator()() const::{lambda()#1}::operator()", "A"},
        {"A::operator>(int)::{lambda()#1}::operator()", "A"},
        {"A::run::{lambda at line 7}::operator()", "A"},
        {"A::run()::$_0::operator()", "A"},
        {"run()::Local::f", "run()::Local"},
        {"std::_Function_handler<void (), f()::{lambda()#1}>::_M_invoke",
         "std::_Function_handler<void (), f()::{lambda()#1}>"},
        {"app::parser::Lexer::next::{{closure}}", "app::parser::Lexer"},
        {"<app::Lexer>::next::<u8>::{closure#0}", "app::Lexer"},
        {"<a::B<<T as c::D>::E> as f::G>::next", "a::B<<T as c::D>::E>"},
        {"<fn() -> u8 as a::B>::call", "fn() -> u8"},
        {"core::cmp::impls::<impl core::cmp::Ord for u64>::cmp", "u64"},
        {"core::slice::<impl [T]>::sort", "[T]"},
        {"core::ptr::drop_in_place<a::B>", "core::ptr"},
        {"int java.util.Random.next(int)", "java.util.Random"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        g_autofree char *found = class_name_of_function(names[i][0]);
        assert_string_equal(found ? found : "none", names[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_classes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
