/* Lines of cells in aligned columns, through libsmartcols. All text given is display text. */
#pragma once

#include "common/memory.h"
#include "host/render/text_style.h"

enum {
    TEXT_GRID_GAP = 2 /* between columns */
};

struct text_grid;

struct text_grid *text_grid_create(const struct text_style *style);
void text_grid_destroy(struct text_grid *grid);
DEFINE_AUTO(text_grid)

/* All columns come before the first line. */
void text_grid_add_column(struct text_grid *grid, const char *heading, bool aligns_right);

void text_grid_add_line(struct text_grid *grid);

/* A line across all columns, above the next one. */
void text_grid_add_heading(struct text_grid *grid, const char *text);

/* Sets a cell of the last line. */
void text_grid_set(struct text_grid *grid, size_t column, const char *text, enum text_color color);

void text_grid_append_to(struct text_grid *grid, GString *out);

/* The colour that draws the eye to a large share. */
enum text_color text_grid_share_color(double percent);
