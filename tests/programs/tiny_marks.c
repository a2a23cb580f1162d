/* The program of tests/recordings/version1-threading. Two processes work, wait in three ways, and mark tasks, frames
 * and a pause. Like tiny.c it needs no C library; ARCHIVE is the aarch64 libhostprof-runtime.a:
 *
 *   aarch64-linux-gnu-gcc -O2 -g -static -nostdlib -ffile-prefix-map=$PWD=. -I. tiny_marks.c ARCHIVE -lgcc */
#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

#define HOSTPROF_STATIC
#define HOSTPROF_DOMAIN "mill"
#include "agent/runtime/hostprof.h"

#define NOINLINE __attribute__((noinline))
#define CHILD_SIGNAL 17

static volatile unsigned long total;
static int gate;

static inline __attribute__((always_inline)) long call_kernel(long number, long first, long second, long third,
                                                              long fourth) {
#ifdef __aarch64__
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0; nop" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    return number + first + second + third + fourth;
#endif
}

/* ---- As much of a C library as the runtime needs, for processes of one thread ---- */

static void *thread_value;

/* NOLINTBEGIN: the library's own names */
char *getenv(const char *name) {
    return NULL; /* the runtime then reads /proc */
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    return (int)call_kernel(SYS_clock_gettime, clock, (long)time, 0, 0);
}

int pthread_key_create(unsigned *key, void (*destroy)(void *)) {
    return 0;
}

void *pthread_getspecific(unsigned key) {
    return thread_value;
}

int pthread_setspecific(unsigned key, void *value) {
    thread_value = value;
    return 0;
}

int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return 0; /* the kernel tells the runtime of a fork */
}
/* NOLINTEND */

/* ---- The program ---- */

static NOINLINE void grind(unsigned long count) {
    for (unsigned long i = 0; i < count; i++)
        total += i;
}

static NOINLINE void rest(void) {
    HOSTPROF_TASK("rest");
    call_kernel(SYS_nanosleep, (long)&(struct timespec){0, 20000000}, 0, 0, 0);
}

static NOINLINE void wait_at_gate(void) {
    call_kernel(SYS_futex, (long)&gate, FUTEX_WAIT_PRIVATE, 0, (long)&(struct timespec){0, 30000000});
}

static NOINLINE void turn_wheel(void) {
    hostprof_frame_begin("wheel");
    {
        HOSTPROF_TASK("turn");
        grind(2000000);
        rest();
    }
    hostprof_frame_end("wheel");
}

void _start(void) { /* NOLINT: the linker's name */
    hostprof_load();
    hostprof_overlapped_begin("order", 1);
    if (call_kernel(SYS_clone, CHILD_SIGNAL, 0, 0, 0) == 0) {
        hostprof_thread_name("the miller's apprentice");
        hostprof_task_begin("never ended");
        wait_at_gate();
        grind(8000000);
        call_kernel(SYS_exit, 0, 0, 0, 0);
    }
    turn_wheel();
    turn_wheel();
    call_kernel(SYS_wait4, -1, 0, 0, 0);
    hostprof_overlapped_end(1);
    hostprof_pause();
    grind(2000000);
    hostprof_resume();
    call_kernel(SYS_exit, 0, 0, 0, 0);
}
