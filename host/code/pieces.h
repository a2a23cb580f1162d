/* The stretches of machine code that some functions were sampled in.
 *
 * A function's pieces are all its copies and their cold parts, sampled or not, and every function that it was sampled
 * as an inlined part of. Both kinds of listing are made from them. */
#pragma once

#include "host/code/reader.h"

enum {
    SELF_PREFERENCE = 10 /* code's own samples say this much more about it than its callees' do */
};

struct frame_heat {
    uint64_t samples;      /* whose stack holds the frame; 0 leaves it out */
    uint64_t leaf_samples; /* with any, its address is the start of an instruction and not inside a call */
};

/* A sampled address. */
struct code_site {
    uint64_t elf_addr;
    const uint32_t *frames; /* the profile's, innermost first */
    uint32_t frame_count;
    uint64_t leaf_samples;
};

struct code_piece {
    uint32_t module;
    uint32_t function; /* the real one */
    uint64_t start_addr;
    uint64_t end_addr;   /* the same if its bounds are unknown, or it is left out: then only its sites are listed */
    const char *suffix;  /* such as ".cold" or ".constprop.0", which tells a function's pieces apart; or "" */
    const char *problem; /* why it has no bounds, or NULL */
    uint64_t score;      /* its samples, with the preference for its own */
    GArray *sites;       /* of struct code_site, in order: those of the wanted functions */
};

/* One level of what the debug info says about an address. */
struct code_origin {
    uint32_t function; /* PROFILE_NONE for an inlined one that no sample has */
    const char *name;
    const char *file; /* interned by the reader; or NULL */
    uint32_t line;
};

struct code_pieces {
    struct code_reader *reader;
    const bool *wanted; /* by function */
    const struct frame_heat *heat;
    GArray *all;      /* of struct code_piece: the heaviest function first, and its pieces together */
    uint32_t *frames; /* what the sites point into */
    GHashTable *function_by_key;
};

/* Borrows its arguments; `heat` is by frame. The lightest pieces are left out to keep within `max_bytes` of code. */
struct code_pieces *code_pieces_find(struct code_reader *reader, const bool *wanted, const struct frame_heat *heat,
                                     uint64_t max_bytes);
void code_pieces_destroy(struct code_pieces *pieces);
DEFINE_AUTO(code_pieces)

/* These append struct code_origin, innermost first: for any address within a piece's bounds, and for a site. */
void code_pieces_look_up(struct code_pieces *pieces, const struct code_piece *piece, uint64_t elf_addr,
                         GArray *origins);
void code_pieces_recall(struct code_pieces *pieces, const struct code_site *site, GArray *origins);

static inline bool code_pieces_wants(const struct code_pieces *pieces, uint32_t function) {
    return function != PROFILE_NONE && pieces->wanted[function];
}
