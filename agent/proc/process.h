/* What /proc says about running processes. Any of it may be missing, since a task can end at any time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ascending. */
struct pid_list {
    uint32_t *ids;
    size_t count;
};

void pid_list_deinit(struct pid_list *list);
bool pid_list_has(const struct pid_list *list, uint32_t id);
bool pid_list_find(const struct pid_list *list, uint32_t id, size_t *index);

struct pid_list process_list_all(const char *root);
struct pid_list process_list_threads(const char *root, uint32_t pid);

enum {
    TASK_NAME_BYTES = 64
};

struct task_status {
    char name[TASK_NAME_BYTES];
    bool is_dead; /* a zombie */
    uint32_t parent_pid;
    uint64_t cpu_ns;    /* in whole clock ticks */
    uint64_t system_ns; /* the part of that in the kernel */
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t reaped_cpu_ns; /* of the children that it has waited for, and of theirs */
    uint64_t reaped_minor_faults;
    uint64_t reaped_major_faults;
    uint64_t thread_count;
    uint64_t start_ticks; /* tells a task from a later one with its id */
    uint64_t resident_bytes;
};

/* Of thread `tid`, or with `tid` 0 of the whole process. Returns false, and zeroes `status`, if it is gone. */
bool process_read_status(const char *root, uint32_t pid, uint32_t tid, struct task_status *status);

/* Executable memory, as /proc/PID/maps or the kernel's mmap record describes it. */
struct mapping {
    uint64_t runtime_addr;
    uint64_t size_bytes;
    uint64_t file_offset;
    uint32_t device_major;
    uint32_t device_minor;
    uint64_t inode;   /* 0 if unknown */
    const char *path; /* or a name such as "[vdso]" or "//anon", or empty */
};

/* Reads a line of /proc/PID/maps, which `mapping->path` then points into. False unless it is executable memory. */
bool mapping_parse(const char *line, struct mapping *mapping);

/* False for memory with no file behind it. */
bool mapping_is_file(const struct mapping *mapping);
