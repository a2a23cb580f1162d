/* Known numbers of calls, for a build with -finstrument-functions. The first argument names the case. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define UNSEEN __attribute__((no_instrument_function))

static volatile int sink;

static NOINLINE void leaf(void) {
    sink++;
}

/* ---- Recursion, inlining and time ---- */

static int fib(int n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static inline __attribute__((always_inline)) void inlined(void) {
    leaf();
}

static UNSEEN double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Prints the time that a call takes as the callee sees it, and as its caller does. The truth is between the two. */
#define TIMED(function)                                                                                                \
    do {                                                                                                               \
        double before_s = now_s();                                                                                     \
        double inner_s = function();                                                                                   \
        printf("%s %f %f\n", #function, inner_s, now_s() - before_s);                                                  \
    } while (0)

static NOINLINE double doze(void) {
    double start_s = now_s();
    usleep(100000);
    return now_s() - start_s;
}

static NOINLINE double work(void) {
    double start_s = now_s();
    while (now_s() < start_s + 0.2)
        sink++;
    TIMED(doze);
    return now_s() - start_s;
}

static NOINLINE int compare(const void *left, const void *right) {
    sink++;
    return *(const int *)left - *(const int *)right;
}

static NOINLINE void sort(void) {
    int numbers[] = {5, 3, 8, 1, 9, 2, 7};
    sink = 0;
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    printf("compare %d\n", sink);
}

/* ---- Jumps ---- */

static jmp_buf landing;

static NOINLINE void jump(void) {
    longjmp(landing, 1);
}

static NOINLINE void descend(int levels) {
    if (levels)
        descend(levels - 1);
    else
        jump();
    sink++;
}

/* Its frame is larger than those that the jump left. */
static NOINLINE void recover(void) {
    volatile char buffer[3000];
    buffer[sink & 1] = 0;
    leaf();
}

static NOINLINE void jumps(void) {
    for (volatile int i = 0; i < 100; i++) {
        if (!setjmp(landing))
            descend(3);
        if (i % 2)
            recover();
    }
    if (!setjmp(landing))
        jump();
    usleep(20000);
}

/* The frame of this has gone by the time of the jump, which _FORTIFY_SOURCE notices. */
static NOINLINE void set_stale_landing(void) {
    volatile char buffer[3000];
    buffer[sink & 1] = 0;
    if (setjmp(landing))
        _exit(0);
}

/* ---- Threads and processes ---- */

static void *worker(void *is_abrupt) {
    for (int i = 0; i < 10; i++)
        leaf();
    if (is_abrupt)
        pthread_exit(NULL);
    return NULL;
}

static NOINLINE void threads(int count) {
    for (int i = 0; i < count; i += 4) {
        pthread_t ids[4];
        for (int j = 0; j < 4; j++)
            pthread_create(&ids[j], NULL, worker, j == 3 && count > 8 ? ids : NULL);
        for (int j = 0; j < 4; j++)
            pthread_join(ids[j], NULL);
    }
}

static NOINLINE void in_child(void) {
    leaf();
}

static NOINLINE void after_exec(void) {
    leaf();
}

static NOINLINE void forks(void) {
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            in_child();
            if (i % 2)
                execl("/proc/self/exe", "known_calls", "after-exec", NULL);
            _exit(0);
        }
        wait(NULL);
    }
}

/* ---- Signals ---- */

static volatile sig_atomic_t signal_count;
static sigjmp_buf signal_landing;

static NOINLINE void in_handler(void) {
    signal_count++;
}

static void handler(int number) {
    in_handler();
    if (number == SIGVTALRM)
        siglongjmp(signal_landing, 1);
}

static NOINLINE void tick(void) {
    sink++;
}

static NOINLINE void interrupted(int count) {
    long ticks = 0;
    for (; signal_count < count; ticks++)
        tick();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    printf("tick %ld\n", ticks);
}

/* An alternate stack in this frame lies above the calls that are interrupted. */
static NOINLINE void signals(const char *kind) {
    char other_stack[65536];
    stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
    if (strstr(kind, "stack"))
        sigaltstack(&stack, NULL);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGVTALRM, &action, NULL);
    if (strstr(kind, "jump")) {
        sigsetjmp(signal_landing, 1);
        if (signal_count < 20)
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {0, 1000}}, NULL);
        interrupted(20);
    } else {
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
        interrupted(100);
    }
    printf("handler %d\n", (int)signal_count);
    stack.ss_flags = SS_DISABLE;
    sigaltstack(&stack, NULL);
}

/* ---- Past the limits ---- */

static NOINLINE void pong(int levels);

static NOINLINE void ping(int levels) {
    pong(levels - 1);
    sink++;
}

static NOINLINE void pong(int levels) {
    if (levels)
        ping(levels);
    else
        leaf();
    sink++;
}

/* Every call has a path of its own. */
static NOINLINE void fan(int levels);

static NOINLINE void left(int levels) {
    fan(levels);
    sink++;
}

static NOINLINE void right(int levels) {
    fan(levels);
    sink++;
}

static NOINLINE void fan(int levels) {
    if (levels) {
        left(levels - 1);
        right(levels - 1);
    }
}

/* ---- Endings, and libraries ---- */

static NOINLINE void die(const char *how) {
    double start_s = now_s();
    usleep(50000);
    printf("die %f\n", now_s() - start_s);
    fflush(stdout);
    if (strcmp(how, "exit") == 0)
        exit(3);
    if (strcmp(how, "wait") == 0)
        pause();
    raise(strcmp(how, "kill") == 0 ? SIGKILL : SIGSEGV);
}

#ifdef WITH_PLUGINS
static NOINLINE void load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(library, "plugin_run"))();
    dlclose(library);
}
#endif

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "fib";
    const char *value = argc > 2 ? argv[2] : "25";
    int number = (int)strtol(value, NULL, 10);
    if (strcmp(name, "fib") == 0 || strcmp(name, "all") == 0 || strcmp(name, "die") == 0)
        sink = fib(name[0] == 'f' ? number : 25);
    if (strcmp(name, "all") == 0) {
        for (int i = 0; i < 7; i++)
            inlined();
        TIMED(work);
        sort();
        jumps();
        threads(8);
        forks();
        signals("");
    } else if (strcmp(name, "after-exec") == 0) {
        after_exec();
    } else if (strcmp(name, "stale-jump") == 0) {
        set_stale_landing();
        jump();
    } else if (strcmp(name, "threads") == 0) {
        threads(number);
    } else if (strcmp(name, "signals") == 0) {
        signals(value);
    } else if (strcmp(name, "limits") == 0) {
        ping(20000);
        fan(17);
        TIMED(work);
    } else if (strcmp(name, "die") == 0) {
        die(value);
    }
#ifdef WITH_PLUGINS
    for (int i = 2; i < argc && strcmp(name, "load") == 0; i++)
        load(argv[i]);
#endif
    return 0;
}
