/* Does known amounts of what the Counter Monitor counts, then prints what the kernel accounted to it and its children:
 * "CPU_SECONDS PAGE_FAULTS". One child lives through many readings, and twenty others through none. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
    MEMORY_BYTES = 32 << 20,
    WRITTEN_BYTES = 8 << 20,
    SHORT_CHILDREN = 20,
    MORE_THREADS = 3,
    SLEEPS = 100,
};

static void *wait_for_ever(void *unused) {
    pause();
    return unused;
}

static void run_child(double cpu_s) {
    if (fork() == 0) {
        SPIN_FOR(cpu_s);
        _exit(0);
    }
    wait(NULL);
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

int main(void) {
    run_child(0.2);
    for (int i = 0; i < SHORT_CHILDREN; i++)
        run_child(0.005);

    char *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, MEMORY_BYTES, MADV_NOHUGEPAGE);
    for (long offset = 0; offset < MEMORY_BYTES; offset += sysconf(_SC_PAGESIZE))
        memory[offset] = 1;
    pthread_t thread;
    for (int i = 0; i < MORE_THREADS; i++)
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    for (int i = 0; i < SLEEPS; i++)
        usleep(1000);
    usleep(400000);
    if (write(open("/dev/null", O_WRONLY), memory, WRITTEN_BYTES) != WRITTEN_BYTES)
        return 1;

    struct rusage own;
    struct rusage children;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%f %ld\n",
           seconds(own.ru_utime) + seconds(own.ru_stime) + seconds(children.ru_utime) + seconds(children.ru_stime),
           own.ru_minflt + own.ru_majflt + children.ru_minflt + children.ru_majflt);
    return 0;
}
