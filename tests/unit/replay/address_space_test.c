#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "host/replay/address_space.h"

enum {
    SPACES = 4,
    ADDRESSES = 64
};

struct model_byte {
    uint32_t module; /* 0 where nothing is mapped */
    uint64_t file_offset;
};

static void assert_matches(const struct address_space *space, const struct model_byte *model) {
    for (uint64_t addr = 0; addr < ADDRESSES; addr++) {
        const struct mapping *found = address_space_find(space, addr);
        assert_int_equal(found ? found->module : 0, model[addr].module);
        if (found)
            assert_int_equal(addr - found->runtime_addr + found->file_offset, model[addr].file_offset);
    }
}

static void map_randomly(GRand *random, uint32_t module, struct address_space *space, struct model_byte *model) {
    int start = g_rand_int_range(random, 0, ADDRESSES);
    int end = start + g_rand_int_range(random, 1, 12);
    struct mapping mapping = {(uint64_t)start, (uint64_t)MIN(end, ADDRESSES), g_rand_int(random), module};
    bool overlaps = false;
    for (uint64_t addr = mapping.runtime_addr; addr < mapping.end_addr; addr++) {
        overlaps |= model[addr].module != 0;
        model[addr] = (struct model_byte){module, mapping.file_offset + addr - mapping.runtime_addr};
    }
    assert_int_equal(address_space_map(space, &mapping), overlaps);
}

static void test_overlaps_and_forks_match_a_plain_array(void **state) {
    (void)state;
    struct replay_budget budget = {0};
    struct address_space spaces[SPACES] = {{NULL, &budget}, {NULL, &budget}, {NULL, &budget}, {NULL, &budget}};
    struct model_byte models[SPACES][ADDRESSES] = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t round = 1; round < 5000; round++) {
        int chosen = g_rand_int_range(random, 0, SPACES);
        int other = (chosen + 1) % SPACES;
        if (round % 7 == 0 || round % 31 == 0) {
            address_space_clear(&spaces[chosen]);
            memset(models[chosen], 0, sizeof models[chosen]);
        }
        if (round % 7 == 0) {
            spaces[chosen] = address_space_fork(&spaces[other]);
            memcpy(models[chosen], models[other], sizeof models[chosen]);
        }
        map_randomly(random, round, &spaces[chosen], models[chosen]);
        for (int i = 0; i < SPACES; i++)
            assert_matches(&spaces[i], models[i]);
    }
    for (int i = 0; i < SPACES; i++)
        address_space_clear(&spaces[i]);
    assert_int_equal(budget.memory_bytes, 0);
}

static void test_a_child_pays_only_for_what_it_changes(void **state) {
    (void)state;
    enum {
        MAPPINGS = 100000
    };
    struct replay_budget budget = {0};
    struct address_space parent = {NULL, &budget};
    for (uint64_t i = MAPPINGS; i > 0; i--)
        address_space_map(&parent, &(struct mapping){2 * i, 2 * i + 1, 0, 1});
    uint64_t parent_bytes = budget.memory_bytes;
    struct address_space child = address_space_fork(&parent);
    address_space_map(&child, &(struct mapping){MAPPINGS + 1, MAPPINGS + 2, 0, 2});
    assert_true(budget.memory_bytes - parent_bytes < parent_bytes / 500);
    address_space_clear(&child);
    address_space_clear(&parent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_overlaps_and_forks_match_a_plain_array),
        cmocka_unit_test(test_a_child_pays_only_for_what_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
