/* Of two threads one does all the work, while the other spins: at an OpenMP barrier, or with an argument on a lock. */
#include <pthread.h>
#include <time.h>

static pthread_spinlock_t lock;

static __attribute__((noinline)) void work(long milliseconds) {
    struct timespec start;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}

static void *take_turn(void *unused) {
    pthread_spin_lock(&lock);
    pthread_spin_unlock(&lock);
    return unused;
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        pthread_t thread;
        pthread_spin_init(&lock, 0);
        pthread_spin_lock(&lock);
        pthread_create(&thread, NULL, take_turn, NULL);
        work(400);
        pthread_spin_unlock(&lock);
        return pthread_join(thread, NULL);
    }
    for (int round = 0; round < 8; round++) {
#pragma omp parallel for num_threads(2) schedule(static)
        for (int i = 0; i < 2; i++)
            work(i == round % 2 ? 50 : 0);
    }
    return 0;
}
