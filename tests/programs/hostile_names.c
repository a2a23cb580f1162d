/* Gives its argument as the name of everything that a program can name. A test renames its symbols likewise. */
#include <pthread.h>
#include <sys/prctl.h>

#include "../../agent/runtime/hostprof.h"
#include "spin.h"

pthread_mutex_t renamed_lock = PTHREAD_MUTEX_INITIALIZER;

static NOINLINE void *renamed_function(void *name) {
    prctl(PR_SET_NAME, name);
    hostprof_frame_begin(name);
    hostprof_task_begin(name);
    pthread_mutex_lock(&renamed_lock);
    SPIN_FOR(0.04); /* REPLACED */
    pthread_mutex_unlock(&renamed_lock);
    hostprof_task_end();
    hostprof_frame_end(name);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t other;
    hostprof_overlapped_begin(argv[argc - 1], 1);
    pthread_create(&other, NULL, renamed_function, argv[argc - 1]);
    renamed_function(argv[argc - 1]);
    hostprof_overlapped_end(1);
    return pthread_join(other, NULL);
}
