// Spends its time in a template's methods, an operator, a lambda and a plain function, and two static functions of one
// name when it is linked with a copy of itself that was built with -DSECOND.
#include "spin.h"

#ifdef SECOND
#line 1 "/built/elsewhere/second.cpp"
#endif

static NOINLINE void namesake() {
    SPIN_FOR(0.03);
}

#ifdef SECOND
void call_second() {
    namesake();
}
#else
void call_second();

namespace geo {
struct Point {};

template <typename T> struct Mesh {
    NOINLINE void area() {
        SPIN_FOR(0.03);
        [&]() NOINLINE { SPIN_FOR(0.03); }();
        *this << 1;
    }

    NOINLINE void operator<<(int) {
        SPIN_FOR(0.03);
    }
};
} // namespace geo

int main() {
    geo::Mesh<geo::Point>().area();
    namesake();
    call_second();
}
#endif
