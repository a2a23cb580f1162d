/* The weight of every function, and of every call path, in each run of both recordings. */
#pragma once

#include "host/diff/trial.h"
#include "host/profile/row_index.h"

/* In seconds if the event is a clock, else in counts. */
struct joint_weight {
    struct moments self[SIDE_COUNT];
    struct moments total[SIDE_COUNT];
};

struct joint_node {
    uint32_t key;    /* PROFILE_NONE at the top, and for the root of the cut stacks */
    uint32_t parent; /* precedes it */
    struct joint_weight weight;
};

struct joint_tree {
    struct joint_weight *functions; /* by key */
    uint32_t key_count;
    GArray *nodes; /* of struct joint_node, the top first; NULL if the paths are not wanted */
    struct row_index index;
};

struct joint_tree *joint_tree_create(uint32_t key_count, bool with_paths);
void joint_tree_destroy(struct joint_tree *tree);

void joint_tree_add(struct joint_tree *tree, const struct trial *trial);

/* What `moments`, one of a weight's pairs, say. Its margin is for `risk`. */
struct change joint_tree_change(struct trial *const trials[SIDE_COUNT], const struct moments moments[SIDE_COUNT],
                                bool is_total, double risk);

/* The mean of a run of each side, added: how much it matters, whichever way it changed. */
double joint_tree_bulk(struct trial *const trials[SIDE_COUNT], const struct moments moments[SIDE_COUNT]);
