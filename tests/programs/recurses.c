/* Two calls of itself on one line, so that each stack holds that line and both instructions many times over. */
static __attribute__((noinline)) unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int argc, char **argv __attribute__((unused))) {
    return fibonacci(35 + (unsigned)argc) == 0;
}
