/* The `top-down` view, and `critical-path`, which is its heaviest branch. */
#include "host/analysis/tree_rows.h"
#include "host/analysis/views.h"

static bool add_node(struct table *table, const struct selection *selection, const struct call_node *node) {
    return tree_add_row(table, selection, WEIGHTS_TOTAL_FIRST, node->depth,
                        (struct key_weight){node->key, node->self, node->total});
}

void view_top_down(const struct selection *selection, struct table *table) {
    table_set_title(table, "Call tree by total %s", weight_noun(selection));
    tree_add_columns(table, selection, WEIGHTS_TOTAL_FIRST);
    AUTO(call_tree) tree = call_tree_of_functions(selection);
    call_tree_sort(tree);
    bool is_shown = true;
    for (uint32_t node = CALL_TREE_TOP; (node = call_tree_next(tree, node, is_shown));)
        is_shown = add_node(table, selection, &tree->nodes[node]);
}

void view_critical_path(const struct selection *selection, struct table *table) {
    table_set_title(table, "Critical path by total %s", weight_noun(selection));
    tree_add_columns(table, selection, WEIGHTS_TOTAL_FIRST);
    AUTO(call_tree) tree = call_tree_of_functions(selection);
    call_tree_sort(tree);
    uint32_t end = call_tree_critical_end(tree);
    for (uint32_t node = CALL_TREE_TOP; node != end;) {
        node = tree->nodes[node].first_child;
        if (!add_node(table, selection, &tree->nodes[node]))
            break;
    }
}
