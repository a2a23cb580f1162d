#include "host/render/text_grid.h"

#include <libsmartcols.h>

enum {
    HOT_PERCENT = 10
};

struct text_grid {
    const struct text_style *style;
    struct libscols_table *table;
    struct libscols_line *line;
    GPtrArray *headings; /* by the line that they are above, counting the header; NULL where there is none */
};

struct text_grid *text_grid_create(const struct text_style *style) {
    struct text_grid *grid = g_new0(struct text_grid, 1);
    grid->style = style;
    grid->table = scols_new_table();
    grid->headings = g_ptr_array_new_with_free_func(g_free);
    /* The text is escaped and shortened already, with more care for function names than the library would take. */
    scols_table_enable_noencoding(grid->table, true);
    scols_table_set_termforce(grid->table, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_colors(grid->table, style->has_color);
    scols_table_set_column_separator(grid->table, "  ");
    return grid;
}

void text_grid_destroy(struct text_grid *grid) {
    scols_unref_table(grid->table);
    g_ptr_array_unref(grid->headings);
    g_free(grid);
}

void text_grid_add_column(struct text_grid *grid, const char *heading, bool aligns_right) {
    struct libscols_column *column = scols_table_new_column(grid->table, heading, 0, aligns_right ? SCOLS_FL_RIGHT : 0);
    if (grid->style->has_color)
        scols_cell_set_color(scols_column_get_header(column), text_color_on(grid->style, COLOR_STRONG));
}

void text_grid_add_line(struct text_grid *grid) {
    grid->line = scols_table_new_line(grid->table, NULL);
}

void text_grid_add_heading(struct text_grid *grid, const char *text) {
    g_ptr_array_set_size(grid->headings, (int)scols_table_get_nlines(grid->table) + 1);
    g_ptr_array_add(grid->headings,
                    g_strconcat(text_color_on(grid->style, COLOR_STRONG), text, text_color_off(grid->style), NULL));
}

void text_grid_set(struct text_grid *grid, size_t column, const char *text, enum text_color color) {
    scols_line_set_data(grid->line, column, text);
    if (grid->style->has_color && color != COLOR_NONE)
        scols_cell_set_color(scols_line_get_cell(grid->line, column), text_color_on(grid->style, color));
}

void text_grid_append_to(struct text_grid *grid, GString *out) {
    AUTO_FREE char *text = NULL;
    if (scols_print_table_to_string(grid->table, &text) != 0 || !text)
        return;
    unsigned line = 0;
    for (char *rest = text; rest; line++) {
        if (line < grid->headings->len && grid->headings->pdata[line])
            g_string_append_printf(out, "%s\n", (const char *)grid->headings->pdata[line]);
        g_string_append(out, g_strchomp(strsep(&rest, "\n")));
        g_string_append_c(out, '\n');
    }
}

enum text_color text_grid_share_color(double percent) {
    return percent >= HOT_PERCENT ? COLOR_HOT : COLOR_NONE;
}
