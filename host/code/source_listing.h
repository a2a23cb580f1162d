/* The source lines of some functions, from each one's declaration to the end of its code. It needs no objdump. */
#pragma once

#include "host/code/pieces.h"

/* The lines that one function has in one file. */
struct source_block {
    uint32_t function;
    const char *file;    /* as the debug info names it, interned by the reader; NULL for code without lines */
    const char *path;    /* where it was read, or NULL */
    const char *problem; /* why it was not, or why it may mislead; or NULL */
    uint32_t first_row;
    uint32_t row_count;
};

struct source_row {
    uint32_t block;
    uint32_t line;    /* 0 for the code that the debug info gives none */
    const char *text; /* NULL if it could not be read */
    bool has_code;
};

struct source_listing {
    GArray *blocks;         /* of struct source_block: the heaviest function first, and its blocks together */
    GArray *rows;           /* of struct source_row, block by block and in order of line */
    uint32_t *row_of_frame; /* PROFILE_NONE for the frames of other functions */
    uint32_t *block_end_of_function;
};

/* Text lasts as long as the reader. Past `max_rows`, and where a file cannot be read, only sampled lines are listed. */
struct source_listing *source_listing_create(struct code_pieces *pieces, uint32_t max_rows);
void source_listing_destroy(struct source_listing *listing);
DEFINE_AUTO(source_listing)

/* The row of an instruction's line, or PROFILE_NONE. */
uint32_t source_listing_find(const struct source_listing *listing, const struct code_origin *origin);
