/* A workload of many threads that share a fixed amount of work: each builds search trees, sorts and formats numbers,
 * and now and then takes a lock.
 *
 *   many_threads THREADS JOBS_EACH */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEYS_PER_JOB = 2000
};

struct node {
    uint32_t key;
    struct node *children[2];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t checksum;
static long jobs_each;

static uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

// NOLINTNEXTLINE(misc-no-recursion): varied stacks are the point
static struct node *insert(struct node *tree, uint32_t key) {
    if (tree) {
        tree->children[key > tree->key] = insert(tree->children[key > tree->key], key);
        return tree;
    }
    struct node *leaf = calloc(1, sizeof *leaf);
    if (!leaf)
        abort();
    leaf->key = key;
    return leaf;
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static uint64_t format_and_free(struct node *tree) {
    if (!tree)
        return 0;
    char text[32];
    uint64_t length = (uint64_t)snprintf(text, sizeof text, "%u", tree->key);
    for (int side = 0; side < 2; side++)
        length += format_and_free(tree->children[side]);
    free(tree);
    return length;
}

static int compare_keys(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static uint64_t do_job(uint32_t *random) {
    uint32_t keys[KEYS_PER_JOB];
    struct node *tree = NULL;
    for (int i = 0; i < KEYS_PER_JOB; i++) {
        keys[i] = next_random(random);
        tree = insert(tree, keys[i]);
    }
    qsort(keys, KEYS_PER_JOB, sizeof *keys, compare_keys);
    return keys[KEYS_PER_JOB / 2] + format_and_free(tree);
}

static void *work(void *seed) {
    uint32_t random = *(uint32_t *)seed;
    for (long job = 0; job < jobs_each; job++) {
        uint64_t result = do_job(&random);
        pthread_mutex_lock(&lock);
        checksum += result;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10);
    jobs_each = strtol(argv[2], NULL, 10);
    struct {
        pthread_t thread;
        uint32_t seed;
    } *workers = calloc(count, sizeof *workers);
    for (size_t i = 0; i < count; i++) {
        if (!workers)
            abort();
        workers[i].seed = (uint32_t)i;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i].seed) != 0)
            abort();
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    printf("%llu\n", (unsigned long long)checksum);
    return 0;
}
