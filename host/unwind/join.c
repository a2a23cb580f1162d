#include "host/unwind/join.h"

enum {
    /* The match is measured in how many different runs of consecutive frames it holds. */
    RUN_FRAMES = 8,
    MIN_DIFFERENT_RUNS = 96,
    /* An inference is passed on only so often before the root has to be seen again. */
    MAX_JOINS_IN_A_ROW = 250,
    FILTER_BITS = 4096,
};

/* Counts through a filter, whose collisions can only make the count too low. */
static bool is_irregular(const struct unwind_frame *frames, uint32_t count) {
    uint8_t seen[FILTER_BITS / 8] = {0};
    unsigned different = 0;
    for (uint32_t first = 0; first + RUN_FRAMES <= count && different < MIN_DIFFERENT_RUNS; first++) {
        uint64_t hash = 0;
        for (uint32_t i = first; i < first + RUN_FRAMES; i++)
            hash = (hash ^ hash >> 32 ^ frames[i].file_offset) * UINT64_C(0x9e3779b97f4a7c15);
        unsigned bit = (unsigned)(hash >> 32) % FILTER_BITS;
        different += !(seen[bit / 8] >> bit % 8 & 1);
        seen[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    return different >= MIN_DIFFERENT_RUNS;
}

uint32_t join_find(const struct walk *walk, const struct unwind_trail *trail) {
    if (!stack_end_is_whole(trail->end) || trail->layout != walk->process->layout ||
        trail->joins_in_a_row >= MAX_JOINS_IN_A_ROW)
        return 0;
    const struct walk_frame *outermost = &walk->frames[walk->count - 1];
    uint32_t outside = 0;
    while (outside < trail->count && trail->frames[outside].sp > outermost->frame.sp)
        outside++;
    uint32_t matched = 0;
    for (; outside + matched < trail->count && matched < walk->count; matched++) {
        const struct unwind_frame *known = &trail->frames[outside + matched];
        const struct unwind_frame *walked = &(outermost - matched)->frame;
        if (known->sp != walked->sp || known->pc != walked->pc)
            break;
    }
    return outside + walk->count <= UNWIND_MAX_FRAMES && is_irregular(trail->frames + outside, matched) ? outside : 0;
}
