#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/symbolize/range_map.h"

enum {
    RANGES = 12,
    ADDRESSES = 64
};

static const struct mapped_range *find_slowly(const struct mapped_range *ranges, uint64_t addr) {
    const struct mapped_range *winner = NULL;
    for (const struct mapped_range *range = ranges; range < ranges + RANGES; range++)
        if (range->start_addr <= addr && addr < range->end_addr && (!winner || range->start_addr >= winner->start_addr))
            winner = range;
    return winner;
}

static void test_agrees_with_a_scan_of_random_ranges(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct mapped_range ranges[RANGES];
        struct range_map map = {0};
        for (uint32_t i = 0; i < RANGES; i++) {
            ranges[i] = (struct mapped_range){g_rand_int(random) % ADDRESSES, g_rand_int(random) % ADDRESSES, i};
            range_map_add(&map, ranges[i].start_addr, ranges[i].end_addr, i);
        }
        range_map_finish(&map);
        for (uint64_t addr = 0; addr < ADDRESSES; addr++) {
            const struct mapped_range *found = range_map_find(&map, addr);
            const struct mapped_range *expected = find_slowly(ranges, addr);
            assert_int_equal(found ? found->value : RANGES, expected ? expected->value : RANGES);
        }
        range_map_clear(&map);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_agrees_with_a_scan_of_random_ranges)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
