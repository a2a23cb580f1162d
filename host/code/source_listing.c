#include "host/code/source_listing.h"

#include <string.h>

#include "host/profile/row_index.h"

enum {
    MAX_GAP_LINES = 100, /* between lines with code. What is further off is a macro's, or made up by #line */
    MAX_TAIL_LINES = 20,
};

/* A line that is known to belong to a function. */
struct known_line {
    uint32_t function;
    uint32_t line;
    const char *file;
    bool has_code;
    uint32_t first_seen; /* its index before sorting */
};

struct lister {
    struct code_pieces *pieces;
    const struct profile *profile;
    uint32_t max_rows;
    GArray *known;
    struct row_index index;
    uint64_t *samples;      /* by function */
    uint32_t sampled_count; /* the known lines that were seen first are those of frames */
    uint32_t *row_of_known;
    struct source_listing *listing;
};

struct line_lookup {
    const GArray *known;
    const struct known_line *line;
};

static bool is_same_line(const void *key, uint32_t row) {
    const struct line_lookup *lookup = key;
    const struct known_line *other = &g_array_index(lookup->known, struct known_line, row);
    return other->function == lookup->line->function && other->file == lookup->line->file &&
           other->line == lookup->line->line;
}

static uint32_t know_line(struct lister *lister, uint32_t function, const char *file, uint32_t number, bool has_code) {
    struct known_line line = {function, file ? number : 0, file, has_code, lister->known->len};
    uint64_t hash = row_hash(row_hash(row_hash(0, function), line.line), (uintptr_t)file);
    uint32_t index = row_index_intern(&lister->index, hash, is_same_line, &(struct line_lookup){lister->known, &line},
                                      line.first_seen);
    if (index == line.first_seen)
        g_array_append_val(lister->known, line);
    return index;
}

/* The lines of code that never ran belong to the function too. */
static void know_piece(struct lister *lister, const struct code_piece *piece) {
    if (lister->profile->modules.at[piece->module].symbols != MODULE_LINES)
        return;
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(struct code_origin));
    /* Few lines are one byte of code and no more. */
    for (uint64_t left = piece->end_addr - piece->start_addr; left; left -= MIN(left, 2)) {
        code_pieces_look_up(lister->pieces, piece, piece->start_addr + left - 1, g_array_set_size(origins, 0));
        for (unsigned i = 0; i < origins->len; i++) {
            const struct code_origin *origin = &g_array_index(origins, struct code_origin, i);
            if (origin->line && origin->file && code_pieces_wants(lister->pieces, origin->function) &&
                lister->samples[origin->function])
                know_line(lister, origin->function, origin->file, origin->line, true);
        }
    }
}

/* Leaves indexes of known lines in `row_of_frame`. */
static void know_lines(struct lister *lister) {
    const struct profile *profile = lister->profile;
    struct code_pieces *pieces = lister->pieces;
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.at[i];
        lister->listing->row_of_frame[i] = PROFILE_NONE;
        if (!pieces->heat[i].samples || !pieces->wanted[frame->function])
            continue;
        lister->samples[frame->function] += pieces->heat[i].samples;
        lister->listing->row_of_frame[i] =
            know_line(lister, frame->function, code_reader_intern(pieces->reader, frame->file), frame->line, true);
    }
    lister->sampled_count = lister->known->len;
    for (unsigned i = 0; i < pieces->all->len; i++)
        know_piece(lister, &g_array_index(pieces->all, struct code_piece, i));
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.at[i];
        if (lister->samples[i] && function->declared_file && function->declared_line)
            know_line(lister, i, code_reader_intern(pieces->reader, function->declared_file), function->declared_line,
                      false);
    }
}

static int compare_known(const void *left, const void *right, void *data) {
    const struct lister *lister = data;
    const struct known_line *a = left;
    const struct known_line *b = right;
    if (lister->samples[a->function] != lister->samples[b->function])
        return lister->samples[a->function] > lister->samples[b->function] ? -1 : 1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    if (a->file == b->file)
        return (a->line > b->line) - (a->line < b->line);
    const char *own = lister->profile->functions.at[a->function].declared_file;
    int order = (g_strcmp0(b->file, own) == 0) - (g_strcmp0(a->file, own) == 0);
    return order ? order : g_strcmp0(a->file, b->file);
}

/* ---- Blocks ---- */

static void add_row(struct lister *lister, struct source_file *file, uint32_t line, bool has_code) {
    g_autofree char *text = file ? source_file_line(file, line) : NULL;
    struct source_row row = {lister->listing->blocks->len, line, code_reader_intern(lister->pieces->reader, text),
                             has_code};
    if (text || has_code)
        g_array_append_val(lister->listing->rows, row);
}

static bool closes_function(const char *text, size_t indent) {
    return text && strspn(text, " ") == indent && text[indent] == '}';
}

/* A closing brace has no code of its own in a function that was inlined, or that ends in a jump. */
static void add_tail(struct lister *lister, struct source_file *file, uint32_t declared_line, uint32_t last_line) {
    g_autofree char *declaration = source_file_line(file, declared_line);
    size_t indent = declaration ? strspn(declaration, " ") : 0;
    for (uint32_t count = 0; declaration && !g_str_has_suffix(declaration, "}") && count <= MAX_TAIL_LINES; count++) {
        g_autofree char *text = source_file_line(file, last_line + count);
        if (!closes_function(text, indent))
            continue;
        for (uint32_t i = 1; i <= count; i++)
            add_row(lister, file, last_line + i, false);
        return;
    }
}

static const char *why_no_lines(const struct lister *lister, const struct profile_function *function) {
    struct code_reader *reader = lister->pieces->reader;
    const struct profile_module *module = &lister->profile->modules.at[function->module];
    const char *problem = code_reader_module(reader, function->module)->problem;
    if (problem)
        return problem;
    if (module->problem)
        return code_reader_describe(reader, error_new("%s: %s", module->name, module->problem));
    return code_reader_describe(reader,
                                error_advise(error_new("%s has no line information for this code", module->name),
                                             "build it with -g, or name its debug files with --symbols"));
}

static void add_block(struct lister *lister, const struct known_line *first, const struct known_line *end) {
    const struct profile_function *function = &lister->profile->functions.at[first->function];
    GArray *rows = lister->listing->rows;
    struct source_block block = {.function = first->function, .file = first->file, .first_row = rows->len};
    struct code_source source = {0};
    if (!first->file)
        source.problem = why_no_lines(lister, function);
    else if (rows->len >= lister->max_rows)
        source.problem = code_reader_describe(
            lister->pieces->reader,
            error_advise(error_new("this function's text was left out, to keep within %u lines", lister->max_rows),
                         "--view=source with one --function shows it"));
    else
        source = *code_reader_source(lister->pieces->reader, function->module, first->file);
    block.path = source.file ? source_file_path(source.file) : NULL;
    block.problem = source.problem;

    for (const struct known_line *known = first; known < end; known++) {
        if (!source.file && known->first_seen >= lister->sampled_count)
            continue;
        uint32_t last = known > first ? known[-1].line : 0;
        if (source.file && last && known->line - last <= MAX_GAP_LINES && rows->len < lister->max_rows)
            while (++last < known->line)
                add_row(lister, source.file, last, false);
        lister->row_of_known[known->first_seen] = rows->len;
        add_row(lister, source.file, known->line, known->has_code);
    }
    if (source.file && g_strcmp0(first->file, function->declared_file) == 0)
        add_tail(lister, source.file, function->declared_line, end[-1].line);

    block.row_count = rows->len - block.first_row;
    if (!block.row_count)
        return;
    const struct source_row *last_row = &g_array_index(rows, struct source_row, rows->len - 1);
    if (source.file && !block.problem && last_row->line && !last_row->text)
        block.problem =
            code_reader_describe(lister->pieces->reader,
                                 error_advise(error_new("%s is too short to be the file that was compiled", block.path),
                                              "name the right version with --source-map"));
    g_array_append_val(lister->listing->blocks, block);
    lister->listing->block_end_of_function[block.function] = lister->listing->blocks->len;
}

struct source_listing *source_listing_create(struct code_pieces *pieces, uint32_t max_rows) {
    const struct profile *profile = pieces->reader->profile;
    struct source_listing *listing = g_new(struct source_listing, 1);
    *listing = (struct source_listing){
        g_array_new(FALSE, FALSE, sizeof(struct source_block)), g_array_new(FALSE, FALSE, sizeof(struct source_row)),
        g_new(uint32_t, (size_t)profile->frames.count + 1), g_new0(uint32_t, (size_t)profile->functions.count + 1)};
    g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(struct known_line));
    g_autofree uint64_t *samples = g_new0(uint64_t, (size_t)profile->functions.count + 1);
    struct lister lister = {pieces, profile, max_rows, known, .samples = samples, .listing = listing};
    know_lines(&lister);
    row_index_deinit(&lister.index);
    g_array_sort_with_data(known, compare_known, &lister);

    g_autofree uint32_t *row_of_known = lister.row_of_known = g_new(uint32_t, (size_t)known->len + 1);
    const struct known_line *lines = (const struct known_line *)known->data;
    for (unsigned first = 0, end = 0; first < known->len; first = end) {
        while (end < known->len && lines[end].function == lines[first].function && lines[end].file == lines[first].file)
            end++;
        add_block(&lister, &lines[first], &lines[end]);
    }
    for (uint32_t i = 0; i < profile->frames.count; i++)
        if (listing->row_of_frame[i] != PROFILE_NONE)
            listing->row_of_frame[i] = row_of_known[listing->row_of_frame[i]];
    return listing;
}

void source_listing_destroy(struct source_listing *listing) {
    g_array_unref(listing->blocks);
    g_array_unref(listing->rows);
    g_free(listing->row_of_frame);
    g_free(listing->block_end_of_function);
    g_free(listing);
}

static int compare_to_row(const void *line, const void *row) {
    uint32_t a = *(const uint32_t *)line;
    uint32_t b = ((const struct source_row *)row)->line;
    return (a > b) - (a < b);
}

uint32_t source_listing_find(const struct source_listing *listing, const struct code_origin *origin) {
    const struct source_row *rows = (const struct source_row *)listing->rows->data;
    uint32_t line = origin->file ? origin->line : 0;
    for (uint32_t i = origin->function == PROFILE_NONE ? 0 : listing->block_end_of_function[origin->function];
         i-- > 0;) {
        const struct source_block *block = &g_array_index(listing->blocks, struct source_block, i);
        if (block->function != origin->function)
            break;
        if (block->file != origin->file)
            continue;
        const struct source_row *row =
            bsearch(&line, rows + block->first_row, block->row_count, sizeof *rows, compare_to_row);
        return row ? (uint32_t)(row - rows) : PROFILE_NONE;
    }
    return PROFILE_NONE;
}
