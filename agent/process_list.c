#include "agent/process_list.h"

#include <limits.h>
#include <string.h>

#include "agent/proc/text_file.h"
#include "common/memory.h"

enum {
    KERNEL_NAME_LENGTH = 15
};

bool process_entry_read(pid_t pid, struct process_entry *process) {
    struct task_status status;
    if (!process_read_status("", (uint32_t)pid, 0, &status))
        return false;
    process->pid = pid;
    process->parent_pid = (pid_t)status.parent_pid;
    process->start_ticks = status.start_ticks;
    process->has_ended = status.is_dead && status.thread_count <= 1; /* else only its first thread has */
    memcpy(process->name, status.name, sizeof process->name);
    return true;
}

pid_t process_of_thread(pid_t tid) {
    AUTO_FREE char *pid = text_file_field("Tgid", "/proc/%d/status", (int)tid);
    return pid ? (pid_t)strtol(pid, NULL, 10) : tid;
}

void process_list_each(void (*callback)(void *context, const struct process_entry *process), void *context) {
    CLEANUP(pid_list_deinit) struct pid_list pids = process_list_all("");
    for (size_t i = 0; i < pids.count; i++) {
        struct process_entry process;
        if (process_entry_read((pid_t)pids.ids[i], &process))
            callback(context, &process);
    }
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
    /* As a string, it ends with its first argument. */
    AUTO_FREE char *command = text_file_line("/proc/%d/cmdline", (int)process->pid);
    return command && path_has_name(command, name);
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
