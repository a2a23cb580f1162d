/* A process and its descendants, found through /proc alone.
 *
 * A child that starts and ends between two looks is never a member. Its parent's totals take it in when it is reaped.
 */
#pragma once

#include <sys/types.h>

#include "agent/proc/process.h"

/* What a process adds up. */
enum amount {
    AMOUNT_CPU_NS,
    AMOUNT_FAULTS,
    AMOUNT_MAJOR_FAULTS,
    AMOUNT_DISK_READ, /* from here on they are those of /proc/PID/io */
    AMOUNT_DISK_WRITE,
    AMOUNT_READ,
    AMOUNT_WRITE,
    AMOUNT_COUNT
};

/* Of a process, since it began. */
struct amounts {
    uint64_t own[AMOUNT_COUNT];
    uint64_t reaped[AMOUNT_COUNT]; /* its reaped children's; also its own, where the kernel gives only the sum */
};

struct member {
    uint32_t pid;
    uint64_t start_ticks;

    /* For the family's owner to keep up to date; 0 in a new member. */
    uint64_t thread_count;
    struct amounts amounts;
    struct pid_list threads;
    uint64_t *thread_switches; /* for each of `threads` */
};

struct family {
    const char *root;
    uint32_t adopter_pid;   /* the agent's, if orphans become its children; else 0 */
    struct member *members; /* a parent precedes its children */
    size_t count;
    size_t capacity;
    uint64_t start_ticks; /* of the first member */
    bool lists_children;  /* the kernel does, for each thread */
    struct pid_list seen; /* all processes, at the latest look that went through them all */
};

/* `is_child` says that the agent has just forked `pid`, which then has no descendants yet. */
void family_init(struct family *family, const char *root, uint32_t pid, bool is_child);
void family_deinit(struct family *family);

/* Adds the descendants that have started since the latest look. */
void family_find_new(struct family *family);

/* Drops the members whose `pid` the owner has set to 0. */
void family_drop_ended(struct family *family);
