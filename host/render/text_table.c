/* Any table or tree as text. Numbers come first and the function last, where a long name disturbs no other column. */
#include <inttypes.h>

#include "host/render/formats.h"
#include "host/render/text_chart.h"
#include "host/render/text_flags.h"
#include "host/render/text_grid.h"
#include "host/render/text_tree.h"
#include "host/report/quantity.h"

enum {
    MIN_NAME_COLUMNS = 10,
    PAGE_COLUMNS = 80, /* for sentences and guide lines, where there is no terminal to ask */
    FILE_GUIDE_COLUMNS = 60,
    FILE_COLUMNS = 132,     /* spare columns must fit these where there is no terminal */
    FAIR_NAME_COLUMNS = 22, /* and leave a name these */
    BAR_COLUMNS = 16,
    /* The page is held in memory, where one long name can fill every row, or pad it. */
    ROOM_BYTES = 16 << 20,
    SHORT_NAME_BYTES = 200,
};

struct text_column {
    unsigned index; /* in the table */
    const struct column *column;
    size_t width;  /* of its widest cell */
    unsigned slot; /* of its cell in a row */
    unsigned spare;
    bool has_values;
    bool has_flags;
    double greatest; /* of a bar */
};

/* One row, formatted but for the width that its names get. */
struct text_row {
    uint32_t depth;
    unsigned group;
    double percent;   /* its first share */
    GPtrArray *cells; /* display text; a stack's is its leaf */
    GPtrArray *callers;
    char *section;
    double bar;
};

struct text_sink {
    struct table_sink sink;
    FILE *out;
    struct text_style style;
    GArray *columns; /* of struct text_column, from left to right */
    GArray *rows;    /* of struct text_row */
    GPtrArray *groups;
    bool is_tree;
    bool is_listing;
    bool has_rough_values;
    size_t long_name_bytes; /* so far */
    bool has_cut_names;
    GPtrArray *crowded_out; /* the headings of columns of measures */
};

static bool is_number(enum column_type type) {
    return type == COLUMN_ID || type == COLUMN_COUNT || type == COLUMN_SECONDS || type == COLUMN_PERCENT ||
           type == COLUMN_MEASURE;
}

static bool holds_functions(enum column_type type) {
    return type == COLUMN_FUNCTION || type == COLUMN_STACK;
}

static int column_place(const struct text_sink *text, const struct text_column *column) {
    enum column_type type = text->is_listing && column->column->type == COLUMN_ID ? COLUMN_TEXT : column->column->type;
    if (type == COLUMN_MEASURE && column->spare)
        return 2;
    return holds_functions(type) ? 4 : !is_number(type) ? 3 : type == COLUMN_ID;
}

static int compare_places(const void *left, const void *right, void *text) {
    return column_place(text, left) - column_place(text, right);
}

static void choose_columns(struct text_sink *text, const struct table *table) {
    for (unsigned i = 0; i < table->columns->len; i++) {
        const struct column *column = table_column(table, i);
        text->is_tree |= column->type == COLUMN_DEPTH;
        if (!column->heading)
            continue;
        struct text_column shown = {
            .index = i, .column = column, .width = strlen(column->heading), .spare = column->spare};
        g_array_append_val(text->columns, shown);
    }
    text->is_listing = table->is_listing;
    g_array_sort_with_data(text->columns, compare_places, text);
    for (unsigned i = 0; i < text->columns->len; i++)
        g_array_index(text->columns, struct text_column, i).slot = i;
}

static char *format_name(struct text_sink *text, const char *name) {
    if (strnlen(name, SHORT_NAME_BYTES + 1) <= SHORT_NAME_BYTES)
        return text_display(&text->style, name);
    if (text->long_name_bytes < ROOM_BYTES) {
        char *whole = text_display(&text->style, name);
        text->long_name_bytes += strlen(whole);
        return whole;
    }
    text->has_cut_names = true;
    g_autofree char *start = g_strdup_printf("%.*s...", SHORT_NAME_BYTES, name);
    return text_fit_start(&text->style, start, SHORT_NAME_BYTES);
}

/* Leaf first, with a run of direct recursion as one entry. */
static GPtrArray *format_stack(struct text_sink *text, const GPtrArray *names) {
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    for (unsigned end = names->len, start = 0; end > 0; end = start) {
        for (start = end - 1; start > 0 && names->pdata[start - 1] == names->pdata[start];)
            start--;
        g_autofree char *name = format_name(text, names->pdata[start]);
        g_ptr_array_add(entries,
                        end - start > 1 ? g_strdup_printf("%u x %s", end - start, name) : g_steal_pointer(&name));
    }
    return entries;
}

static char *format_cell(struct text_sink *text, const struct column *column, const struct cell *cell) {
    if (cell->is_missing)
        return g_strdup("-");
    if (column->is_fine && cell->number != 0)
        return g_strdup(quantity_duration(cell->number).text);
    switch (column->type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
    case COLUMN_GROUP:
        return format_name(text, cell->text);
    case COLUMN_LIST:
    case COLUMN_NUMBERS:
    case COLUMN_STACK:
        return format_name(text, cell->list->len ? cell->list->pdata[cell->list->len - 1] : "");
    case COLUMN_BOOLEAN:
        return g_strdup(cell->integer ? "yes" : "no");
    case COLUMN_ID:
    case COLUMN_DEPTH:
        return g_strdup_printf("%" PRIu64, cell->integer);
    case COLUMN_COUNT:
        return g_strdup(quantity_count(cell->integer).text);
    case COLUMN_SECONDS:
        return g_strdup(cell->number == 0 ? "0" : quantity_seconds(cell->number).text);
    case COLUMN_MEASURE:
        return text_flags_mark(cell->measure);
    case COLUMN_BAR:
        return g_strnfill(BAR_COLUMNS, ' ');
    case COLUMN_PERCENT:
        break;
    }
    return g_strdup(quantity_percent(cell->number).text);
}

static unsigned find_group(GPtrArray *groups, const char *name) {
    unsigned index = groups->len;
    if (!g_ptr_array_find_with_equal_func(groups, name, g_str_equal, &index))
        g_ptr_array_add(groups, g_strdup(name));
    return index;
}

static void note_cell(struct text_sink *text, struct text_column *column, const struct cell *cell,
                      struct text_row *row) {
    if (cell->is_missing)
        return;
    column->has_values |= column->column->type != COLUMN_TEXT || *cell->text;
    if (column->column->type == COLUMN_MEASURE) {
        column->has_flags |= cell->measure.is_flagged;
        text->has_rough_values |= cell->measure.is_rough;
    } else if (column->column->type == COLUMN_BAR) {
        row->bar = cell->number;
        column->greatest = MAX(column->greatest, cell->number);
    }
}

static bool is_blank(enum column_type type, const struct cell *cell) {
    return cell->is_missing || (type == COLUMN_COUNT && !cell->integer) ||
           ((type == COLUMN_SECONDS || type == COLUMN_PERCENT) && cell->number == 0);
}

static bool keep_row(struct table_sink *sink, const struct table *table, const struct cell *cells) {
    struct text_sink *text = (struct text_sink *)sink;
    if (!table->row_count)
        choose_columns(text, table);
    struct text_row row = {.cells = g_ptr_array_new_with_free_func(g_free), .percent = -1};
    row.section = g_strdup(table->section);
    for (unsigned i = 0; i < table->columns->len; i++) {
        const struct column *column = table_column(table, i);
        if (column->type == COLUMN_DEPTH)
            row.depth = (uint32_t)cells[i].integer;
        else if (column->type == COLUMN_GROUP)
            row.group = find_group(text->groups, cells[i].text);
        else if (column->type == COLUMN_STACK)
            row.callers = format_stack(text, cells[i].list);
        else if (column->type == COLUMN_PERCENT && column->heading && row.percent < 0)
            row.percent = cells[i].number;
    }
    for (unsigned i = 0; i < text->columns->len; i++) {
        struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        if (text->is_listing && is_blank(column->column->type, &cells[column->index])) {
            g_ptr_array_add(row.cells, g_strdup(""));
            continue;
        }
        char *cell = column->column->type == COLUMN_STACK ? g_ptr_array_steal_index(row.callers, 0)
                                                          : format_cell(text, column->column, &cells[column->index]);
        column->width = MAX(column->width, text_width(cell));
        g_ptr_array_add(row.cells, cell);
        note_cell(text, column, &cells[column->index], &row);
    }
    g_array_append_val(text->rows, row);
    return true;
}

/* The column that is missed least, or the number of columns if all are needed. A flag halves its figure. */
static unsigned find_sparest(const struct text_sink *text) {
    unsigned sparest = text->columns->len;
    unsigned highest = 1;
    for (unsigned i = 0; i < text->columns->len; i++) {
        const struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        unsigned spare = column->has_flags ? column->spare / 2 : column->spare;
        if (spare >= highest) {
            highest = spare;
            sparest = i;
        }
    }
    return sparest;
}

static size_t columns_wanted(const struct text_sink *text) {
    size_t wanted = 0;
    for (unsigned i = 0; i < text->columns->len; i++) {
        const struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        if (i < text->columns->len - 1)
            wanted += column->width + column->has_flags + TEXT_GRID_GAP;
        else
            wanted += text->is_tree ? FAIR_NAME_COLUMNS * 3 / 2 : MIN(column->width, FAIR_NAME_COLUMNS);
    }
    return wanted;
}

static void drop_spare_columns(struct text_sink *text) {
    for (unsigned i = text->columns->len; i-- > 0;) {
        const struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        if (column->spare && !column->has_values)
            g_array_remove_index(text->columns, i);
    }
    size_t screen = text->style.columns ? text->style.columns : FILE_COLUMNS;
    for (unsigned i = 0; columns_wanted(text) > screen && (i = find_sparest(text)) < text->columns->len;) {
        const struct column *column = g_array_index(text->columns, struct text_column, i).column;
        if (column->type == COLUMN_MEASURE)
            g_ptr_array_add(text->crowded_out, (char *)column->heading);
        g_array_remove_index(text->columns, i);
    }
    for (unsigned i = 0; i < text->columns->len; i++) {
        struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        column->width += column->has_flags;
    }
}

/* On a terminal, gives the last column all the room that is left. Other text is trimmed only if that is too little. */
static void fit_columns(struct text_sink *text) {
    size_t screen = text->style.columns;
    size_t wanted = 0;
    for (unsigned i = 0; i < text->columns->len; i++)
        wanted += g_array_index(text->columns, struct text_column, i).width + (i ? TEXT_GRID_GAP : 0);

    size_t used = 0;
    for (unsigned i = 0; i < text->columns->len; i++) {
        struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        bool pads_too_much = !screen && i < text->columns->len - 1 && column->width > SHORT_NAME_BYTES &&
                             column->width * text->rows->len > ROOM_BYTES;
        text->has_cut_names |= pads_too_much;
        if (!screen)
            column->width = pads_too_much ? SHORT_NAME_BYTES : 0;
        else if (i == text->columns->len - 1)
            column->width = MAX(screen - MIN(used, screen), MIN_NAME_COLUMNS);
        else if (!is_number(column->column->type) && wanted > screen)
            column->width = MIN(column->width, MAX(screen / 4, column->width - MIN(column->width, wanted - screen)));
        used += column->width + TEXT_GRID_GAP;
    }
}

static void set_name(struct text_sink *text, struct text_grid *grid, const char *prefix, const char *name,
                     enum text_color color) {
    unsigned last = text->columns->len - 1;
    const struct text_column *column = &g_array_index(text->columns, struct text_column, last);
    size_t room = column->width ? MAX(column->width - MIN(column->width, text_width(prefix)), MIN_NAME_COLUMNS) : 0;
    g_autofree char *fitted = holds_functions(column->column->type) ? text_fit_function(&text->style, name, room)
                              : text->is_listing                    ? text_fit_start(&text->style, name, room)
                                                                    : text_fit(&text->style, name, room);
    g_autofree char *whole = g_strconcat(prefix, fitted, NULL);
    text_grid_set(grid, last, whole, color);
}

static void set_bar(const struct text_sink *text, struct text_grid *grid, unsigned index, double length) {
    const struct text_column *column = &g_array_index(text->columns, struct text_column, index);
    double room = column->width ? (double)column->width : BAR_COLUMNS;
    g_autoptr(GString) bar = g_string_new(NULL);
    for (int i = 0; length > 0 && i + 0.5 <= room * length / column->greatest; i++)
        g_string_append(bar, text->style.is_utf8 ? "█" : "#");
    text_grid_set(grid, index, bar->str, COLOR_NONE);
}

static void add_row(struct text_sink *text, struct text_grid *grid, const struct text_row *row, const char *prefix) {
    text_grid_add_line(grid);
    bool is_first_share = true;
    unsigned last = text->columns->len - 1;
    for (unsigned i = 0; i < last; i++) {
        const struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        if (column->column->type == COLUMN_BAR) {
            set_bar(text, grid, i, row->bar);
            continue;
        }
        if (column->has_flags) {
            text_flags_set_cell(grid, i, row->cells->pdata[column->slot]);
            continue;
        }
        bool is_share = column->column->type == COLUMN_PERCENT;
        g_autofree char *cell = text_fit(&text->style, row->cells->pdata[column->slot], column->width);
        text_grid_set(grid, i, cell, is_share && is_first_share ? text_grid_share_color(row->percent) : COLOR_NONE);
        is_first_share &= !is_share;
    }
    bool heads_others = row->callers || (text->is_tree && !row->depth);
    const struct text_column *name = &g_array_index(text->columns, struct text_column, last);
    if (name->column->type == COLUMN_BAR)
        set_bar(text, grid, last, row->bar);
    else
        set_name(text, grid, prefix, row->cells->pdata[name->slot], heads_others ? COLOR_STRONG : COLOR_NONE);
    for (unsigned i = 0; row->callers && i < row->callers->len; i++) {
        text_grid_add_line(grid);
        set_name(text, grid, "  ", row->callers->pdata[i], COLOR_NONE);
    }
}

static int compare_groups(const void *left, const void *right) {
    return (int)((const struct text_row *)left)->group - (int)((const struct text_row *)right)->group;
}

static GPtrArray *tree_prefixes(const struct text_sink *text, bool *is_compact) {
    g_autofree uint32_t *depths = g_new0(uint32_t, text->rows->len);
    for (unsigned i = 0; i < text->rows->len; i++)
        depths[i] = g_array_index(text->rows, struct text_row, i).depth;
    size_t width = g_array_index(text->columns, struct text_column, text->columns->len - 1).width;
    return text_tree_prefixes(&text->style, depths, text->rows->len, width ? width * 2 / 5 : FILE_GUIDE_COLUMNS,
                              is_compact);
}

/* Returns whether a tree was drawn in its compact form. */
static bool append_rows(struct text_sink *text, GString *page) {
    drop_spare_columns(text);
    fit_columns(text);
    g_array_sort(text->rows, compare_groups);
    bool is_compact = false;
    g_autoptr(GPtrArray) prefixes = tree_prefixes(text, &is_compact);

    AUTO(text_grid) grid = text_grid_create(&text->style);
    for (unsigned i = 0; i < text->columns->len; i++) {
        const struct text_column *column = &g_array_index(text->columns, struct text_column, i);
        g_autofree char *heading = g_strconcat(column->column->heading, column->has_flags ? " " : "", NULL);
        text_grid_add_column(grid, heading, is_number(column->column->type));
    }
    for (unsigned i = 0; i < text->rows->len; i++) {
        const struct text_row *row = &g_array_index(text->rows, struct text_row, i);
        if (i && (row->callers || row->section || row->group != row[-1].group ||
                  (!row->depth && (row[-1].depth || is_compact))))
            text_grid_add_line(grid);
        if (row->section) {
            g_autofree char *heading = text_fit(&text->style, row->section, text->style.columns);
            text_grid_add_heading(grid, heading);
        }
        add_row(text, grid, row, prefixes->pdata[i]);
    }
    text_grid_append_to(grid, page);
    return is_compact;
}

static char *describe_pruning(const struct table *table, bool is_tree) {
    const struct pruning *pruning = &table->pruning;
    if (!is_tree && table->row_count)
        return g_strdup_printf("%s more row%s; --limit=0 shows all.", quantity_count(table->refused_rows).text,
                               plural(table->refused_rows));
    GString *text = g_string_new("Rows left out by");
    if (pruning->min_percent > 0)
        g_string_append_printf(text, " --min-percent=%g", pruning->min_percent);
    if (pruning->max_depth)
        g_string_append_printf(text, " --depth=%u", pruning->max_depth);
    if (pruning->max_rows && table->row_count == pruning->max_rows)
        g_string_append_printf(text, " --limit=%" PRIu64, pruning->max_rows);
    return g_string_free(g_string_append(text, "; --limit=0 shows all."), FALSE);
}

/* Returns how many it left out, as their columns were. */
static unsigned append_explanations(const struct text_sink *text, const struct table *table, GString *page,
                                    size_t columns) {
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct explanation));
    for (unsigned i = 0; i < table->explanations->len; i++) {
        const struct explanation *explanation = &g_array_index(table->explanations, struct explanation, i);
        if (!g_ptr_array_find_with_equal_func(text->crowded_out, explanation->key, g_str_equal, NULL))
            g_array_append_vals(shown, explanation, 1);
    }
    text_flags_explain(page, &text->style, shown, columns);
    return table->explanations->len - shown->len;
}

static void append_measure_notes(const struct text_sink *text, unsigned hidden_flags, GString *page, size_t columns) {
    if (text->has_rough_values)
        text_append_wrapped(page, &text->style, COLOR_NONE, "", 0, "~ marks an estimate, or a value from few samples.",
                            columns);
    if (!text->crowded_out->len)
        return;
    g_autofree char *flags = hidden_flags ? g_strdup_printf(", %u with flags", hidden_flags) : g_strdup("");
    g_autofree char *note =
        g_strdup_printf("No room for %u more metric%s%s: choose with --groups, or use --format=csv.",
                        text->crowded_out->len, plural(text->crowded_out->len), flags);
    text_append_wrapped(page, &text->style, COLOR_NONE, "", 0, note, columns);
}

static void append_page(struct text_sink *text, const struct table *table, GString *page) {
    const struct text_style *style = &text->style;
    size_t columns = style->columns ? style->columns : PAGE_COLUMNS;
    g_autofree char *title = g_strdup_printf("%s: %s", table->title, table->scope);
    text_append_wrapped(page, style, COLOR_NONE, "", 0, title, columns);
    g_string_append_c(page, '\n');

    bool is_compact = false;
    if (text->rows->len)
        is_compact = append_rows(text, page);
    else if (table->charts->len)
        text_charts_append(page, style, table->charts, columns);
    else
        g_string_append(page, "Nothing to show.\n");

    unsigned hidden_flags = append_explanations(text, table, page, columns);
    if (is_compact || text->has_cut_names || table->refused_rows || table->notes->len || text->has_rough_values ||
        text->crowded_out->len)
        g_string_append_c(page, '\n');
    append_measure_notes(text, hidden_flags, page, columns);
    if (is_compact)
        text_append_wrapped(page, style, COLOR_NONE, "", 0,
                            "A function straight below another is the only one shown under it. A number before a "
                            "function is its depth.",
                            columns);
    if (text->has_cut_names)
        text_append_wrapped(page, style, COLOR_NONE, "", 0,
                            "Long names are cut, to keep this text small; --format=csv has them whole.", columns);
    if (table->refused_rows) {
        g_autofree char *pruned = describe_pruning(table, text->is_tree);
        text_append_wrapped(page, style, COLOR_NONE, "", 0, pruned, columns);
    }
    for (unsigned i = 0; i < table->notes->len; i++) {
        const char *note = table->notes->pdata[i];
        size_t indent = strspn(note, " ");
        text_append_wrapped(page, style, COLOR_NONE, "", indent, note + indent, indent ? SIZE_MAX : columns);
    }
}

static void finish(struct table_sink *sink, const struct table *table) {
    struct text_sink *text = (struct text_sink *)sink;
    g_autoptr(GString) page = g_string_new(NULL);
    append_page(text, table, page);
    fputs(page->str, text->out);
    g_array_unref(text->columns);
    g_array_unref(text->rows);
    g_ptr_array_unref(text->groups);
    g_ptr_array_unref(text->crowded_out);
    g_free(text);
}

static void clear_row(void *element) {
    struct text_row *row = element;
    g_ptr_array_unref(row->cells);
    g_free(row->section);
    if (row->callers)
        g_ptr_array_unref(row->callers);
}

struct table_sink *text_open_styled(FILE *out, struct text_style style) {
    struct text_sink *text = g_new(struct text_sink, 1);
    *text = (struct text_sink){
        .sink = {keep_row, finish, true},
        .out = out,
        .style = style,
        .columns = g_array_new(FALSE, FALSE, sizeof(struct text_column)),
        .rows = g_array_new(FALSE, FALSE, sizeof(struct text_row)),
        .crowded_out = g_ptr_array_new(),
        .groups = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(text->rows, clear_row);
    return &text->sink;
}

struct table_sink *text_open(FILE *out) {
    return text_open_styled(out, text_style_for(out));
}
