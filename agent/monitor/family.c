#include "agent/monitor/family.h"

#include <string.h>

#include "agent/collect/id_map.h"
#include "agent/proc/text_file.h"
#include "common/memory.h"

enum {
    FEW_THREADS = 32 /* asking more for their children costs about as much as listing all processes */
};

struct newcomer {
    uint32_t pid;
    uint32_t parent_pid;
    uint64_t start_ticks;
};

static void add_member(struct family *family, uint32_t pid, uint64_t start_ticks) {
    family->members = memory_reserve(family->members, &family->capacity, family->count + 1, sizeof *family->members);
    family->members[family->count++] = (struct member){.pid = pid, .start_ticks = start_ticks};
}

void family_init(struct family *family, const char *root, uint32_t pid, bool is_child) {
    *family = (struct family){.root = root, .adopter_pid = is_child ? (uint32_t)getpid() : 0};
    struct task_status status;
    if (!process_read_status(root, pid, 0, &status))
        return;
    add_member(family, pid, family->start_ticks = status.start_ticks);
    family->members->thread_count = status.thread_count;
    AUTO_FREE char *children = memory_printf("%s/proc/%u/task/%u/children", root, pid, pid);
    family->lists_children = access(children, R_OK) == 0;
    if (!is_child)
        family_find_new(family);
    else if (!family->lists_children)
        family->seen = process_list_all(root);
}

void family_deinit(struct family *family) {
    for (size_t i = 0; i < family->count; i++)
        family->members[i].pid = 0;
    family_drop_ended(family);
    free(family->members);
    pid_list_deinit(&family->seen);
    memset(family, 0, sizeof *family);
}

/* A child of the agent that is older than the program is one that a login script left running. */
static void admit(struct family *family, struct id_map *ids, struct newcomer newcomer) {
    if (!id_map_get(ids, newcomer.parent_pid) || id_map_get(ids, newcomer.pid) ||
        newcomer.start_ticks < family->start_ticks)
        return;
    id_map_mark(ids, newcomer.pid);
    add_member(family, newcomer.pid, newcomer.start_ticks);
}

static bool read_newcomer(const struct family *family, uint32_t pid, struct newcomer *newcomer) {
    struct task_status status;
    bool exists = process_read_status(family->root, pid, 0, &status);
    *newcomer = (struct newcomer){pid, status.parent_pid, status.start_ticks};
    return exists;
}

static void search_all(struct family *family, struct id_map *ids) {
    struct pid_list all = process_list_all(family->root);
    AUTO_FREE struct newcomer *newcomers = memory_zeroed(all.count, sizeof *newcomers);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        count += !pid_list_has(&family->seen, all.ids[i]) && read_newcomer(family, all.ids[i], &newcomers[count]);
    pid_list_deinit(&family->seen);
    family->seen = all;
    /* Ids wrap, so a child may be listed before its parent. */
    for (size_t before = SIZE_MAX; before != family->count;) {
        before = family->count;
        for (size_t i = 0; i < count; i++)
            admit(family, ids, newcomers[i]);
    }
}

/* Returns false if there are too many to read this way. */
static bool ask_thread(struct family *family, struct id_map *ids, uint32_t pid, uint32_t tid) {
    AUTO_FREE char *children = text_file_line("%s/proc/%u/task/%u/children", family->root, pid, tid);
    if (children && strlen(children) >= LINE_READER_BYTES - 1)
        return false;
    struct newcomer newcomer;
    char *rest = children;
    for (uint32_t child; rest && (child = (uint32_t)strtoul(rest, &rest, 10));)
        if (!id_map_get(ids, child) && read_newcomer(family, child, &newcomer))
            admit(family, ids, newcomer);
    return true;
}

static bool ask_members(struct family *family, struct id_map *ids) {
    bool is_whole = !family->adopter_pid || ask_thread(family, ids, family->adopter_pid, family->adopter_pid);
    for (size_t i = 0; i < family->count; i++) {
        uint32_t pid = family->members[i].pid;
        CLEANUP(pid_list_deinit) struct pid_list threads = process_list_threads(family->root, pid);
        for (size_t thread = 0; thread < threads.count; thread++)
            is_whole &= ask_thread(family, ids, pid, threads.ids[thread]);
    }
    return is_whole;
}

void family_find_new(struct family *family) {
    CLEANUP(id_map_deinit) struct id_map ids = {NULL, 0, 0};
    uint64_t thread_count = 0;
    for (size_t i = 0; i < family->count; i++) {
        id_map_mark(&ids, family->members[i].pid);
        thread_count += family->members[i].thread_count;
    }
    if (family->adopter_pid)
        id_map_mark(&ids, family->adopter_pid);
    /* The first search of all is the dearest, so a family that has needed one keeps to that way. */
    if (!family->lists_children || family->seen.count || thread_count > FEW_THREADS || !ask_members(family, &ids))
        search_all(family, &ids);
}

void family_drop_ended(struct family *family) {
    size_t kept = 0;
    for (struct member *member = family->members; member < family->members + family->count; member++) {
        if (member->pid) {
            family->members[kept++] = *member;
        } else {
            pid_list_deinit(&member->threads);
            free(member->thread_switches);
        }
    }
    family->count = kept;
}
