#include "host/analysis/span_contents.h"

#include "host/profile/row_index.h"

/* A group that has a span open, on some thread or in some process. */
struct open_group {
    uint32_t group;
    uint64_t until_ns;
};

/* A group's self weight in one function. */
struct cell_weight {
    uint64_t key; /* the group, then the function */
    struct weight weight;
};

struct sweep {
    const struct profile *profile;
    bool by_process;
    uint32_t *group_of_span; /* plus one; 0 for a span in none */
    uint32_t next_span;
    GPtrArray *open; /* by thread or process: NULL, or a GArray of struct open_group */
    GHashTable *cells;
};

static GArray **open_groups(const struct sweep *sweep, uint32_t thread) {
    return (GArray **)&sweep->open->pdata[sweep->by_process ? sweep->profile->threads.at[thread].process : thread];
}

static void open_span(struct sweep *sweep, const struct profile_span *span, uint32_t group) {
    GArray **open = open_groups(sweep, span->thread);
    if (!*open)
        *open = g_array_new(FALSE, FALSE, sizeof(struct open_group));
    for (unsigned i = 0; i < (*open)->len; i++) {
        struct open_group *entry = &g_array_index(*open, struct open_group, i);
        if (entry->group == group) {
            entry->until_ns = MAX(entry->until_ns, span->end_ns);
            return;
        }
    }
    g_array_append_val(*open, ((struct open_group){group, span->end_ns}));
}

static void advance(struct sweep *sweep, uint64_t time_ns) {
    for (; sweep->next_span < sweep->profile->spans.count; sweep->next_span++) {
        const struct profile_span *span = &sweep->profile->spans.at[sweep->next_span];
        if (span->begin_ns > time_ns)
            return;
        if (sweep->group_of_span[sweep->next_span] && span->end_ns >= time_ns)
            open_span(sweep, span, sweep->group_of_span[sweep->next_span] - 1);
    }
}

static void add_sample(struct sweep *sweep, const struct selection *selection, const struct profile_sample *sample) {
    GArray *open = *open_groups(sweep, sample->thread);
    for (unsigned i = open ? open->len : 0; i-- > 0;) {
        const struct open_group *entry = &g_array_index(open, struct open_group, i);
        if (entry->until_ns < sample->time_ns) {
            g_array_remove_index_fast(open, i);
            continue;
        }
        struct cell_weight wanted = {.key = (uint64_t)entry->group << 32 | selection_leaf(selection, sample)};
        struct cell_weight *cell = g_hash_table_lookup(sweep->cells, &wanted);
        if (!cell)
            g_hash_table_add(sweep->cells, cell = g_memdup2(&wanted, sizeof wanted));
        weight_add_sample(&cell->weight, selection, sample);
    }
}

static void rank(struct span_content *content, struct span_function function) {
    weight_add(&content->weight, function.self);
    for (unsigned i = 0; i < content->function_count; i++) {
        struct span_function other = content->functions[i];
        int order = weight_compare(function.self, other.self);
        if (order < 0 || (order == 0 && function.function < other.function)) {
            content->functions[i] = function;
            function = other;
        }
    }
    if (content->function_count < SPAN_TOP_FUNCTIONS)
        content->functions[content->function_count++] = function;
}

static unsigned hash_cell(const void *cell) {
    return (unsigned)row_hash(0, ((const struct cell_weight *)cell)->key);
}

static void free_open_groups(void *open) {
    if (open)
        g_array_unref(open);
}

struct span_content *span_contents_measure(const struct selection *selection, const struct span_groups *groups) {
    const struct profile *profile = selection->profile;
    struct span_content *contents = g_new0(struct span_content, (size_t)groups->groups->len + 1);
    if (!groups->groups->len)
        return contents;
    g_autofree uint32_t *group_of_span = g_new0(uint32_t, (size_t)profile->spans.count + 1);
    for (unsigned i = 0; i < groups->groups->len; i++)
        for (uint32_t k = 0; k < span_group_at(groups, i)->span_count; k++)
            group_of_span[span_group_at(groups, i)->spans[k]] = i + 1;
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(free_open_groups);
    g_ptr_array_set_size(open, (int)MAX(profile->threads.count, profile->processes.count));
    g_autoptr(GHashTable) cells = g_hash_table_new_full(hash_cell, g_int64_equal, g_free, NULL);

    struct sweep sweep = {profile, span_group_at(groups, 0)->label->kind == SPAN_FRAME, group_of_span, 0, open, cells};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        if (!selection_holds(selection, &profile->samples.at[i]))
            continue;
        advance(&sweep, profile->samples.at[i].time_ns);
        add_sample(&sweep, selection, &profile->samples.at[i]);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cells);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct cell_weight *cell = key;
        rank(&contents[cell->key >> 32], (struct span_function){(uint32_t)cell->key, cell->weight});
    }
    return contents;
}
