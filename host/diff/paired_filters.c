#include "host/diff/paired_filters.h"

#include "host/analysis/name_match.h"

enum {
    KIND_COUNT = NAME_OF_TASK + 1
};

struct pairing {
    const struct profile *const *profiles;
    const struct matching *matching;
    GPtrArray *patterns[SIDE_COUNT][KIND_COUNT]; /* those that match on that side */
};

static void pairing_deinit(struct pairing *pairing) {
    for (int side = 0; side < SIDE_COUNT; side++)
        for (int kind = 0; kind < KIND_COUNT; kind++)
            g_clear_pointer(&pairing->patterns[side][kind], g_ptr_array_unref);
}

static uint32_t row_count(const struct profile *profile, enum name_kind kind) {
    const uint32_t counts[KIND_COUNT] = {[NAME_OF_FUNCTION] = profile->functions.count,
                                         [NAME_OF_MODULE] = profile->modules.count,
                                         [NAME_OF_PROCESS] = profile->processes.count,
                                         [NAME_OF_THREAD] = profile->threads.count,
                                         [NAME_OF_TASK] = profile->span_labels.count};
    return counts[kind];
}

/* Adds to `side` the names of the partners of the other side's `marked` modules. */
static void add_partners(struct pairing *pairing, enum side side, const bool *marked) {
    g_autoptr(GHashTable) families = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < pairing->profiles[!side]->modules.count; i++)
        if (marked[i])
            g_hash_table_add(families, (char *)pairing->matching->family_of_module[!side][i]);
    for (uint32_t i = 0; i < pairing->profiles[side]->modules.count; i++)
        if (g_hash_table_remove(families, pairing->matching->family_of_module[side][i]))
            g_ptr_array_add(pairing->patterns[side][NAME_OF_MODULE],
                            (char *)pairing->profiles[side]->modules.at[i].name);
}

static struct error *share_out(struct pairing *pairing, enum name_kind kind, const char *pattern) {
    struct error *errors[SIDE_COUNT];
    bool *marks[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        marks[side] = g_new0(bool, (size_t)row_count(pairing->profiles[side], kind) + 1);
        errors[side] = name_match(pairing->profiles[side], kind, pattern, marks[side]);
    }
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (!errors[side])
            g_ptr_array_add(pairing->patterns[side][kind], (char *)pattern);
        else if (kind == NAME_OF_MODULE)
            add_partners(pairing, side, marks[!side]);
    }
    g_free(marks[BEFORE]);
    g_free(marks[AFTER]);
    if (errors[BEFORE] && errors[AFTER])
        return error_keep_first(errors[AFTER], errors[BEFORE]);
    error_destroy(errors[BEFORE]);
    error_destroy(errors[AFTER]);
    return NULL;
}

struct error *paired_filters_select(const struct profile *const profiles[SIDE_COUNT],
                                    const char *const names[SIDE_COUNT], const struct matching *matching,
                                    const struct filters *filters, struct selection *selections[SIDE_COUNT]) {
    CLEANUP(pairing_deinit) struct pairing pairing = {.profiles = profiles, .matching = matching};
    const char *const *typed[KIND_COUNT] = {[NAME_OF_FUNCTION] = filters->functions,
                                            [NAME_OF_MODULE] = filters->modules,
                                            [NAME_OF_PROCESS] = filters->processes,
                                            [NAME_OF_THREAD] = filters->threads,
                                            [NAME_OF_TASK] = filters->tasks};
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        for (int side = 0; side < SIDE_COUNT; side++)
            pairing.patterns[side][kind] = g_ptr_array_new();
        for (const char *const *pattern = typed[kind]; pattern && *pattern; pattern++)
            TRY(share_out(&pairing, kind, *pattern));
    }
    for (int side = 0; side < SIDE_COUNT; side++) {
        const char *const *lists[KIND_COUNT];
        for (int kind = 0; kind < KIND_COUNT; kind++) {
            g_ptr_array_add(pairing.patterns[side][kind], NULL);
            lists[kind] = typed[kind] ? (const char *const *)pairing.patterns[side][kind]->pdata : NULL;
        }
        struct filters own = *filters;
        own.functions = lists[NAME_OF_FUNCTION];
        own.modules = lists[NAME_OF_MODULE];
        own.processes = lists[NAME_OF_PROCESS];
        own.threads = lists[NAME_OF_THREAD];
        own.tasks = lists[NAME_OF_TASK];
        TRY(error_wrap(selection_create(profiles[side], &own, &selections[side]), "%s", names[side]));
    }
    return NULL;
}
