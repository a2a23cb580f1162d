#include "host/diff/joint_tree.h"

#include "host/analysis/call_tree.h"
#include "host/analysis/ranking.h"

struct node_lookup {
    const GArray *nodes;
    struct joint_node wanted;
};

struct joint_tree *joint_tree_create(uint32_t key_count, bool with_paths) {
    struct joint_tree *tree = g_new0(struct joint_tree, 1);
    tree->functions = g_new0(struct joint_weight, (size_t)key_count + 1);
    tree->key_count = key_count;
    if (with_paths) {
        tree->nodes = g_array_new(FALSE, FALSE, sizeof(struct joint_node));
        g_array_append_vals(tree->nodes, &(struct joint_node){.key = PROFILE_NONE}, 1);
    }
    return tree;
}

void joint_tree_destroy(struct joint_tree *tree) {
    g_free(tree->functions);
    g_clear_pointer(&tree->nodes, g_array_unref);
    row_index_deinit(&tree->index);
    g_free(tree);
}

static double unit_of(const struct trial *trial) {
    return selection_event(trial->selection)->is_time ? 1e-9 : 1;
}

static void add_weight(struct joint_weight *sum, const struct trial *trial, struct weight self, struct weight total) {
    moments_add(&sum->self[trial->side], (double)self.count * unit_of(trial), self.samples);
    moments_add(&sum->total[trial->side], (double)total.count * unit_of(trial), total.samples);
}

static bool is_wanted_node(const void *key, uint32_t row) {
    const struct node_lookup *lookup = key;
    const struct joint_node *node = &g_array_index(lookup->nodes, struct joint_node, row);
    return node->key == lookup->wanted.key && node->parent == lookup->wanted.parent;
}

static void add_paths(struct joint_tree *tree, const struct trial *trial, const struct call_tree *run) {
    g_autofree uint32_t *joint_of = g_new0(uint32_t, run->node_count);
    for (uint32_t i = 0; i < run->node_count; i++) {
        const struct call_node *node = &run->nodes[i];
        struct node_lookup lookup = {tree->nodes, {.key = node->key, .parent = joint_of[node->parent]}};
        if (i != CALL_TREE_TOP)
            joint_of[i] = row_index_intern(&tree->index, row_hash(row_hash(0, lookup.wanted.parent), node->key),
                                           is_wanted_node, &lookup, tree->nodes->len);
        if (joint_of[i] == tree->nodes->len)
            g_array_append_val(tree->nodes, lookup.wanted);
        add_weight(&g_array_index(tree->nodes, struct joint_node, joint_of[i]).weight, trial, node->self, node->total);
    }
}

void joint_tree_add(struct joint_tree *tree, const struct trial *trial) {
    for (uint32_t i = 0; i < trial->run_count; i++) {
        const struct selection *selection = &trial->runs[i].selection;
        g_autoptr(GArray) ranking = ranking_of_keys(selection, trial->key_of_frame, tree->key_count, NULL, NULL);
        for (unsigned j = 0; j < ranking->len; j++) {
            const struct key_weight *row = &g_array_index(ranking, struct key_weight, j);
            add_weight(&tree->functions[row->key], trial, row->self, row->total);
        }
        if (!tree->nodes)
            continue;
        AUTO(call_tree) run = call_tree_create(selection, trial->key_of_frame, tree->key_count);
        add_paths(tree, trial, run);
    }
}

struct change joint_tree_change(struct trial *const trials[SIDE_COUNT], const struct moments moments[SIDE_COUNT],
                                bool is_total, double risk) {
    static const struct change kinds[2][2] = {
        {{"self_count", "Self", "", .better = METRIC_BETTER_LOWER, .is_count = true},
         {"total_count", "Total", "", .better = METRIC_BETTER_LOWER, .is_count = true}},
        {{"self_s", "Self time", "s", .better = METRIC_BETTER_LOWER},
         {"total_s", "Total time", "s", .better = METRIC_BETTER_LOWER}},
    };
    struct change change = kinds[selection_event(trials[AFTER]->selection)->is_time][is_total];
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct trial *trial = trials[side];
        change.sides[side] = estimate_of_samples(moments[side], trial->run_count,
                                                 trial->usual_periods[trial->selection->event] * unit_of(trial));
        if (!trial->profile->run.frequency_hz) {
            change.sides[side].mean = NAN;
            change.reasons[side] = "the recording has no samples";
        }
    }
    change_judge(&change, risk);
    return change;
}

double joint_tree_bulk(struct trial *const trials[SIDE_COUNT], const struct moments moments[SIDE_COUNT]) {
    return moments[BEFORE].sum / trials[BEFORE]->run_count + moments[AFTER].sum / trials[AFTER]->run_count;
}
