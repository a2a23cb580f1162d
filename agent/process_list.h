/* Finds processes on the target, to attach to them or to end them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "agent/proc/process.h"

struct process_entry {
    pid_t pid;
    pid_t parent_pid;
    uint64_t start_ticks;       /* tells a process from a later one with its pid */
    bool has_ended;             /* and waits to be reaped */
    char name[TASK_NAME_BYTES]; /* the kernel's, which is cut at 15 bytes for most */
};

/* Returns false if there is no such process. */
bool process_entry_read(pid_t pid, struct process_entry *process);

/* The process that a thread belongs to; `tid` itself if there is no such thread. */
pid_t process_of_thread(pid_t tid);

void process_list_each(void (*callback)(void *context, const struct process_entry *process), void *context);

/* Returns how many live processes have `name` as their name, or as the file name or path of their program, and gives
 * the oldest. */
unsigned process_list_find(const char *name, struct process_entry *oldest);
