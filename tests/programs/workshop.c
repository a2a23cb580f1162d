/* Gives every pane of the HTML report something to show. In turn:
 *
 *     main -> descend (six levels deep) -> measure, in the task "plan"
 *     threads "cutter" and "joiner", six times each: a task "job", holding "cut" and then "glue" under `bench_lock`
 *     main -> polish, in the task "finish"
 *
 * With an argument, the last task has that name, and the threads get names that could pass for markup. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "agent/runtime/hostprof.h"
#include "spin.h"

pthread_mutex_t bench_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned sink;

static inline __attribute__((always_inline)) void labor(double cpu_s) {
    for (double end_s = thread_cpu_s() + cpu_s; thread_cpu_s() < end_s;)
        for (int i = 0; i < 200000; i++)
            sink++;
}

static NOINLINE void measure(void) {
    labor(0.1);
}

static NOINLINE void descend(int levels) {
    if (levels > 1)
        descend(levels - 1);
    else
        measure();
    sink++;
}

static NOINLINE void cut(void) {
    HOSTPROF_TASK("cut");
    labor(0.008);
}

static NOINLINE void glue(void) {
    HOSTPROF_TASK("glue");
    pthread_mutex_lock(&bench_lock);
    labor(0.012);
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    pthread_mutex_unlock(&bench_lock);
}

static void *work(void *name) {
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 6; i++) {
        HOSTPROF_TASK("job");
        cut();
        glue();
    }
    return NULL;
}

static NOINLINE void polish(const char *task) {
    HOSTPROF_TASK(task);
    labor(0.06);
}

int main(int argc, char **argv) {
    {
        HOSTPROF_TASK("plan");
        descend(6);
    }
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, work, argc > 1 ? "</script><b>" : "cutter");
    pthread_create(&threads[1], NULL, work, argc > 1 ? "\"'\033[2J\xff<!--" : "joiner");
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    polish(argc > 1 ? argv[1] : "finish");
    return 0;
}
