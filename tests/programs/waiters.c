/* Waits whose answers are known. Each mode prints, as JSON, the seconds that it measured itself. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;

struct {
    char padding[20000]; /* so that the lock lies in pages that no file backs */
    pthread_mutex_t lock;
} ledger;

static pthread_mutex_t mail_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t mail_arrived = PTHREAD_COND_INITIALIZER;
static int has_mail;
static int has_started;
static int busy_count;
static int should_stop;

/* From tests/programs/lock_library.c, where that is linked in. */
extern pthread_mutex_t *library_lock_address(void) __attribute__((weak));

static NOINLINE void linger(int milliseconds) {
    usleep(1000 * (useconds_t)milliseconds);
    __asm__ volatile("");
}

struct attempt {
    void (*wait)(struct attempt *attempt);
    pthread_mutex_t *lock;
    int descriptor;
    double waited_s;
};

static NOINLINE void take_lock(struct attempt *attempt) {
    pthread_mutex_lock(attempt->lock);
    pthread_mutex_unlock(attempt->lock);
    __asm__ volatile("");
}

static NOINLINE void await_mail(struct attempt *attempt) {
    (void)attempt;
    pthread_mutex_lock(&mail_lock);
    while (!has_mail)
        pthread_cond_wait(&mail_arrived, &mail_lock);
    pthread_mutex_unlock(&mail_lock);
    __asm__ volatile("");
}

static NOINLINE void read_byte(struct attempt *attempt) {
    char byte;
    if (read(attempt->descriptor, &byte, 1) != 1)
        exit(1);
}

static void *run_attempt(void *argument) {
    struct attempt *attempt = argument;
    __atomic_store_n(&has_started, gettid(), __ATOMIC_SEQ_CST);
    double start_s = now_s();
    attempt->wait(attempt);
    attempt->waited_s = now_s() - start_s;
    return NULL;
}

static int is_asleep(int tid) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(text, "r");
    int asleep = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
    if (file)
        fclose(file);
    return asleep;
}

/* Returns once the new thread is blocked. */
static pthread_t begin(struct attempt *attempt) {
    pthread_t thread;
    has_started = 0;
    pthread_create(&thread, NULL, run_attempt, attempt);
    while (!is_asleep(__atomic_load_n(&has_started, __ATOMIC_SEQ_CST)))
        linger(1);
    return thread;
}

static NOINLINE double contend(pthread_mutex_t *lock, int milliseconds) {
    struct attempt attempt = {.wait = take_lock, .lock = lock};
    pthread_mutex_lock(lock);
    pthread_t thread = begin(&attempt);
    linger(milliseconds);
    pthread_mutex_unlock(lock);
    pthread_join(thread, NULL);
    return attempt.waited_s;
}

static NOINLINE void *ten_sleeps(void *slept_s) {
    for (int i = 0; i < 10; i++) {
        double start_s = now_s();
        nanosleep(&(struct timespec){0, 30000000}, NULL);
        *(double *)slept_s += now_s() - start_s;
    }
    return NULL;
}

static NOINLINE double join_sleeper(double *slept_s) {
    pthread_t thread;
    pthread_create(&thread, NULL, ten_sleeps, slept_s);
    pthread_setname_np(thread, "sleeper");
    double start_s = now_s();
    pthread_join(thread, NULL);
    return now_s() - start_s;
}

static void wait_in_every_way(void) {
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    struct attempt mail = {.wait = await_mail};
    struct attempt input = {.wait = read_byte, .descriptor = ends[0]};
    pthread_t mail_thread = begin(&mail);
    pthread_t input_thread = begin(&input);

    pthread_mutex_t *heap_lock = calloc(1, sizeof(pthread_mutex_t));
    printf("{\"big_lock\": %f", contend(&big_lock, 1000));
    printf(", \"ledger\": %f", contend(&ledger.lock, 150));
    printf(", \"heap\": %f, \"heap_address\": \"%p\"", contend(heap_lock, 150), (void *)heap_lock);
    free(heap_lock);
    if (library_lock_address)
        printf(", \"library\": %f", contend(library_lock_address(), 150));
    double slept_s = 0;
    printf(", \"join\": %f", join_sleeper(&slept_s));

    pthread_mutex_lock(&mail_lock);
    has_mail = 1;
    pthread_mutex_unlock(&mail_lock);
    pthread_cond_signal(&mail_arrived);
    if (write(ends[1], "", 1) != 1)
        exit(1);
    pthread_join(mail_thread, NULL);
    pthread_join(input_thread, NULL);
    printf(", \"sleeps\": %f, \"mail\": %f, \"pipe\": %f, \"descriptor\": %d}\n", slept_s, mail.waited_s,
           input.waited_s, ends[0]);
}

struct player {
    int in;
    int out;
    long rounds;
};

static NOINLINE void *rally(void *argument) {
    struct player *player = argument;
    char ball;
    while (read(player->in, &ball, 1) == 1 && write(player->out, &ball, 1) == 1 && --player->rounds > 0)
        continue;
    return NULL;
}

/* Two threads pass a byte to and fro. In the thick of it, a third waits once for a lock. */
static void storm(long rounds) {
    int there[2];
    int back[2];
    if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
        exit(1);
    struct player players[] = {{there[0], back[1], rounds}, {back[0], there[1], rounds}};
    pthread_t threads[2];
    double start_s = now_s();
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, rally, &players[i]);
    while (__atomic_load_n(&players[0].rounds, __ATOMIC_RELAXED) > rounds * 3 / 4)
        linger(5);
    double waited_s = contend(&big_lock, 400);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("{\"big_lock\": %f, \"elapsed\": %f}\n", waited_s, now_s() - start_s);
}

static NOINLINE void *keep_busy(void *unused) {
    prctl(PR_SET_NAME, "worker");
    __atomic_add_fetch(&busy_count, 1, __ATOMIC_SEQ_CST);
    while (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED))
        continue;
    return unused;
}

/* Only the main thread can then take the CPU from this one. */
static void reserve_cpu(pthread_attr_t *attributes, int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    pthread_attr_setaffinity_np(attributes, sizeof cpus, &cpus);
    pthread_attr_setinheritsched(attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(attributes, SCHED_FIFO);
    pthread_attr_setschedparam(attributes, &(struct sched_param){.sched_priority = 1});
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2}) != 0)
        exit(1);
}

/* Prints for how long all the threads were busy at once: at least, and at most. */
static void occupy(int count, int milliseconds, int owns_cpus) {
    pthread_t threads[64];
    double last_created_s = 0;
    for (int i = 0; i < count; i++) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (owns_cpus)
            reserve_cpu(&attributes, i);
        last_created_s = now_s();
        if (pthread_create(&threads[i], &attributes, keep_busy, NULL) != 0)
            exit(1);
    }
    while (__atomic_load_n(&busy_count, __ATOMIC_SEQ_CST) < count)
        linger(1);
    double start_s = now_s();
    linger(milliseconds);
    double busy_s = now_s() - start_s;
    __atomic_store_n(&should_stop, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("{\"least\": %f, \"most\": %f}\n", busy_s, now_s() - last_created_s);
}

/* Says "ready" once a thread is blocked for good, and ends with its input. */
static void hang(void) {
    static struct attempt attempt = {.wait = take_lock, .lock = &big_lock};
    pthread_mutex_lock(&big_lock);
    begin(&attempt);
    puts("ready");
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "waits";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    int milliseconds = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 500;
    if (strcmp(mode, "storm") == 0)
        storm(count);
    else if (strcmp(mode, "busy") == 0 || strcmp(mode, "pinned") == 0)
        occupy(count < 64 ? (int)count : 64, milliseconds, mode[0] == 'p');
    else if (strcmp(mode, "hang") == 0)
        hang();
    else
        wait_in_every_way();
    return 0;
}
