#include "agent/process_list.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

/* Positions in /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
    STAT_START_TIME = 22
};

enum {
    KERNEL_NAME_LENGTH = 15
};

static bool read_start(pid_t pid, const char *file, char *text, size_t capacity) {
    AUTO_FREE char *path = memory_printf("/proc/%d/%s", (int)pid, file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, capacity - 1);
    text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

bool process_entry_read(pid_t pid, struct process_entry *process) {
    char text[1024];
    read_start(pid, "stat", text, sizeof text);
    /* The name may hold brackets and spaces of its own. */
    char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || !name_end[1])
        return false;
    memset(process, 0, sizeof *process);
    process->pid = pid;
    (void)snprintf(process->name, sizeof process->name, "%.*s", (int)(name_end - name - 1), name + 1);

    char *rest = name_end + 2;
    const char *field;
    for (int position = STAT_STATE; (field = strsep(&rest, " ")); position++) {
        if (position == STAT_STATE)
            process->has_ended = *field == 'Z' || *field == 'X';
        else if (position == STAT_PARENT)
            process->parent_pid = (pid_t)strtol(field, NULL, 10);
        else if (position == STAT_THREADS && strtol(field, NULL, 10) > 1)
            process->has_ended = false; /* only its first thread has */
        else if (position == STAT_START_TIME)
            process->start_ticks = strtoull(field, NULL, 10);
    }
    return true;
}

pid_t process_of_thread(pid_t tid) {
    static const char label[] = "\nTgid:";
    char text[1024];
    read_start(tid, "status", text, sizeof text);
    const char *line = strstr(text, label);
    return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : tid;
}

void process_list_each(void (*callback)(void *context, const struct process_entry *process), void *context) {
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct process_entry process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && process_entry_read(pid, &process))
            callback(context, &process);
    }
    closedir(folder);
}

static bool path_has_name(const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    return strcmp(path, name) == 0 || (slash && strcmp(slash + 1, name) == 0);
}

static bool has_name(const struct process_entry *process, const char *name) {
    if (strcmp(process->name, name) == 0)
        return true;
    char text[PATH_MAX] = "";
    AUTO_FREE char *link = memory_printf("/proc/%d/exe", (int)process->pid);
    /* BusyBox is the program of every applet, so a name that the kernel can hold whole is judged by that alone. */
    bool is_long_or_path = strlen(name) > KERNEL_NAME_LENGTH || strchr(name, '/');
    if (is_long_or_path && readlink(link, text, sizeof text - 1) > 0 && path_has_name(text, name))
        return true;
    return read_start(process->pid, "cmdline", text, sizeof text) && path_has_name(text, name);
}

struct name_search {
    const char *name;
    unsigned count;
    struct process_entry *oldest;
};

static void consider(void *context, const struct process_entry *process) {
    struct name_search *search = context;
    if (process->has_ended || process->pid == getpid() || !has_name(process, search->name))
        return;
    if (search->count++ == 0 || process->start_ticks < search->oldest->start_ticks)
        *search->oldest = *process;
}

unsigned process_list_find(const char *name, struct process_entry *oldest) {
    struct name_search search = {name, 0, oldest};
    process_list_each(consider, &search);
    return search.count;
}
