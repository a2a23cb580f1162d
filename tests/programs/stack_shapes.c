/* Spends its time under stacks that are awkward to unwind, each below a function named after the shape.
 *
 *   stack_shapes CPU_SECONDS SHAPE...      runs each shape for that long */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

// NOLINTBEGIN(clang-diagnostic-unknown-attributes): it is built with GCC
#define FRAME __attribute__((noipa)) static

/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static double shape_s, deadline_s;
static volatile unsigned long sink;
static volatile sig_atomic_t handled;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* An emulator can use up the time on translating the code, so there is a least number of rounds too. */
#define UNTIL_DEADLINE for (int round = 0; cpu_seconds() < deadline_s || round < 20; round++)

FRAME void spin(unsigned rounds) {
    while (rounds--)
        sink += rounds;
}

FRAME void spin_to_deadline(void) {
    UNTIL_DEADLINE
    spin(200000);
}

FRAME int compare(const void *a, const void *b) {
    spin(20);
    return *(const int *)a - *(const int *)b;
}

FRAME void in_qsort(void) {
    static int numbers[2000];
    UNTIL_DEADLINE {
        for (unsigned i = 0; i < 2000; i++)
            numbers[i] = (int)(i * 7919 % 2003);
        qsort(numbers, 2000, sizeof numbers[0], compare);
    }
}

FRAME void plain_handler(int number) {
    spin(1000000);
    handled = number;
}

FRAME void info_handler(int number, siginfo_t *info, void *context) {
    (void)info;
    (void)context;
    spin(1000000);
    handled = number;
}

FRAME void interrupt_with(struct sigaction action) {
    sigaction(SIGALRM, &action, NULL);
    UNTIL_DEADLINE {
        struct itimerval soon = {.it_value.tv_usec = 1000};
        handled = 0;
        setitimer(ITIMER_REAL, &soon, NULL);
        while (!handled)
            spin(200000);
    }
    signal(SIGALRM, SIG_IGN);
}

FRAME void in_signal(void) {
    interrupt_with((struct sigaction){.sa_handler = plain_handler});
    STAY();
}

FRAME void in_info_signal(void) {
    interrupt_with((struct sigaction){.sa_sigaction = info_handler, .sa_flags = SA_SIGINFO});
    STAY();
}

FRAME void in_alternate_stack(void) {
    static char room[256 << 10];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    interrupt_with((struct sigaction){.sa_handler = plain_handler, .sa_flags = SA_ONSTACK});
    STAY();
}

FRAME void *in_thread_body(void *unused) {
    deadline_s = cpu_seconds() + shape_s;
    spin_to_deadline();
    return unused;
}

FRAME void in_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread_body, NULL);
    pthread_join(thread, NULL);
}

/* PLT stubs, the vDSO, and the prologues and epilogues of short library functions. */
FRAME void in_library(void) {
    UNTIL_DEADLINE
    for (int i = 0; i < 200; i++) {
        struct timespec now;
        char text[32];
        clock_gettime(CLOCK_MONOTONIC, &now);
        snprintf(text, sizeof text, "%ld", (long)now.tv_nsec);
        void *volatile block = strdup(text);
        free(block);
    }
}

FRAME void in_alloca(void) {
    size_t size = 100 + sink % 64;
    volatile char *block = alloca(size);
    spin_to_deadline();
    block[0] = 0;
}

FRAME void under_unused_buffer(void) {
    volatile char buffer[20 << 10];
    buffer[0] = 0;
    spin_to_deadline();
    sink += (unsigned long)buffer[0];
}

/* Needs to come first, while the stack's pages are still untouched. */
FRAME void in_untouched(void) {
    under_unused_buffer();
    STAY();
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME void recurse(unsigned depth, void (*work)(unsigned rounds)) {
    char frame[200];
    memset(frame, 0, sizeof frame);
    __asm__ volatile("" ::"r"(frame) : "memory");
    if (depth)
        recurse(depth - 1, work);
    else
        work(500000);
    STAY();
}

FRAME void in_deep(void) {
    UNTIL_DEADLINE
    recurse(200, spin);
}

FRAME void deep_work(unsigned rounds) {
    spin(rounds);
    STAY();
}

/* Their frames are the same size, so nothing within the recursion tells them apart. Only one of them is ever shallow
 * enough to be copied whole. */
FRAME void shallow_caller(void) {
    recurse(250, spin);
    STAY();
}

FRAME void deep_caller(void) {
    recurse(400, deep_work);
    STAY();
}

FRAME void in_two_callers(void) {
    UNTIL_DEADLINE {
        shallow_caller();
        deep_caller();
    }
}

/* Takes a path of its own at every depth, and goes on wandering while it is deeper than any copy. */
// NOLINTNEXTLINE(misc-no-recursion)
FRAME void wander(unsigned depth) {
    static unsigned long long seed;
    char frame[100];
    memset(frame, 0, sizeof frame);
    __asm__ volatile("" ::"r"(frame) : "memory");
    seed = seed * 6364136223846793005 + 1;
    spin(80000); /* slow enough that the copies of successive samples overlap, on the fastest CPU too */
    if (!depth)
        return;
    if (seed >> 63) {
        sink += 2;
        wander(depth - 1);
        sink += 1;
    } else {
        sink ^= 5;
        wander(depth - 1);
        sink *= 3;
    }
}

FRAME void in_wandering(void) {
    UNTIL_DEADLINE
    wander(1000);
}

#ifdef __ARM_FEATURE_SVE
/* The size of its frame depends on the length of the CPU's vectors. */
FRAME void in_scalable(void) {
    __SVInt32_t vector;
    __asm__ volatile("" ::"r"(&vector) : "memory");
    spin_to_deadline();
    STAY();
}
#endif

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    {"qsort", in_qsort},
    {"signal", in_signal},
    {"info_signal", in_info_signal},
    {"alternate_stack", in_alternate_stack},
    {"thread", in_thread},
    {"library", in_library},
    {"alloca", in_alloca},
    {"untouched", in_untouched},
    {"deep", in_deep},
    {"two_callers", in_two_callers},
    {"wandering", in_wandering},
#ifdef __ARM_FEATURE_SVE
    {"scalable", in_scalable},
#endif
};

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        size_t shape = 0;
        while (strcmp(shapes[shape].name, argv[i]) != 0)
            if (++shape == sizeof shapes / sizeof shapes[0])
                return 2;
        shape_s = strtod(argv[1], NULL);
        deadline_s = cpu_seconds() + shape_s;
        shapes[shape].run();
    }
    return 0;
}
// NOLINTEND(clang-diagnostic-unknown-attributes)
