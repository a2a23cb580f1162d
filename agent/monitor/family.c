#include "agent/monitor/family.h"

#include <string.h>

#include "agent/collect/id_map.h"
#include "common/memory.h"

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
    if (process_read_status(root, pid, 0, &status))
        add_member(family, pid, status.start_ticks);
    if (is_child)
        family->seen = process_list_all(root);
    else
        family_find_new(family);
}

void family_deinit(struct family *family) {
    for (size_t i = 0; i < family->count; i++)
        family->members[i].pid = 0;
    family_drop_ended(family);
    free(family->members);
    pid_list_deinit(&family->seen);
    memset(family, 0, sizeof *family);
}

/* Ids wrap, so a child may be listed before its parent, and the list is gone through until nobody joins. */
static void admit(struct family *family, const struct newcomer *newcomers, size_t count) {
    CLEANUP(id_map_deinit) struct id_map members = {NULL, 0, 0};
    for (size_t i = 0; i < family->count; i++)
        id_map_mark(&members, family->members[i].pid);
    if (family->adopter_pid)
        id_map_mark(&members, family->adopter_pid);
    for (size_t before = SIZE_MAX; before != family->count;) {
        before = family->count;
        for (const struct newcomer *next = newcomers; next < newcomers + count; next++)
            if (id_map_get(&members, next->parent_pid) && !id_map_get(&members, next->pid)) {
                id_map_mark(&members, next->pid);
                add_member(family, next->pid, next->start_ticks);
            }
    }
}

void family_find_new(struct family *family) {
    struct pid_list all = process_list_all(family->root);
    AUTO_FREE struct newcomer *newcomers = memory_zeroed(all.count, sizeof *newcomers);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct task_status status;
        if (!pid_list_has(&family->seen, all.ids[i]) && process_read_status(family->root, all.ids[i], 0, &status))
            newcomers[count++] = (struct newcomer){all.ids[i], status.parent_pid, status.start_ticks};
    }
    pid_list_deinit(&family->seen);
    family->seen = all;
    admit(family, newcomers, count);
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
