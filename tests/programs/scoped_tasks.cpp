// Leaves a task of hostprof.h by an exception, five times.
#include "agent/runtime/hostprof.h"

static void fail() {
    HOSTPROF_TASK("fail");
    throw 1;
}

int main() {
    HOSTPROF_TASK("main");
    for (int i = 0; i < 5; i++) {
        try {
            fail();
        } catch (int) {
        }
    }
}
