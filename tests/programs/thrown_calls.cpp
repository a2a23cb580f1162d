// Exceptions that leave instrumented functions, whose exit hooks Clang does not call.
#define NOINLINE __attribute__((noinline))

static volatile int sink;

namespace parser {

struct Guard {
    NOINLINE ~Guard() {
        sink = 1;
    }
};

static NOINLINE void fail() {
    throw 1;
}

static NOINLINE void parse(int levels) {
    Guard guard;
    if (levels)
        parse(levels - 1);
    else
        fail();
}

static NOINLINE void scan(int) {
    fail();
}

static NOINLINE void report() {
    volatile char buffer[3000];
    buffer[sink] = 0;
}

static void (*volatile const steps[])(int) = {parse, scan};

static NOINLINE void run() {
    for (int i = 0; i < 100; i++) {
        try {
            steps[i % 2](2);
        } catch (int) {
            if (i % 4 == 3)
                report();
        }
    }
}

} // namespace parser

int main() {
    parser::run();
}
