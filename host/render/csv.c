/* CSV: a header, then one line for each row. A missing value is an empty field. */
#include <inttypes.h>
#include <string.h>

#include "host/render/formats.h"
#include "host/render/joined_list.h"

struct csv_sink {
    struct table_sink sink;
    FILE *out;
    GString *line;
    GString *field;
};

static void append_quoted(GString *line, GString *field) {
    /* A spreadsheet would run a name such as "=cmd|..." as a formula, quoted or not. */
    char first = field->str[strspn(field->str, " ")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(field, '\'');
    /* Where the comma is the decimal mark, spreadsheets split at semicolons. */
    const char *quote = strpbrk(field->str, "\",;") ? "\"" : "";
    g_string_replace(field, "\"", "\"\"", 0);
    g_string_append(g_string_append(g_string_append(line, quote), field->str), quote);
}

static void append_cell(struct csv_sink *csv, enum column_type type, const struct cell *cell) {
    g_string_truncate(csv->field, 0);
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
    case COLUMN_GROUP:
        terminal_append_safe(csv->field, cell->text);
        append_quoted(csv->line, csv->field);
        break;
    case COLUMN_LIST:
    case COLUMN_NUMBERS:
    case COLUMN_STACK:
        joined_list_append(csv->field, cell->list);
        append_quoted(csv->line, csv->field);
        break;
    case COLUMN_BOOLEAN:
        g_string_append(csv->line, cell->integer ? "true" : "false");
        break;
    case COLUMN_ID:
    case COLUMN_DEPTH:
    case COLUMN_COUNT:
        g_string_append_printf(csv->line, "%" PRIu64, cell->integer);
        break;
    case COLUMN_SECONDS:
    case COLUMN_PERCENT:
    case COLUMN_BAR:
        g_string_append_printf(csv->line, "%.*g", NUMBER_DIGITS, cell->number);
        break;
    case COLUMN_MEASURE:
        g_string_append_printf(csv->line, "%.*g", NUMBER_DIGITS, cell->measure.value);
        break;
    }
}

/* Writes the header if `cells` is NULL. */
static bool write_line(struct csv_sink *csv, const struct table *table, const struct cell *cells) {
    g_string_truncate(csv->line, 0);
    const char *separator = "";
    for (unsigned i = 0; i < table->columns->len; i++) {
        const struct column *column = table_column(table, i);
        if (!column->key)
            continue;
        g_string_append(csv->line, separator);
        separator = ",";
        if (!cells)
            g_string_append(csv->line, column->key);
        else if (!cells[i].is_missing)
            append_cell(csv, column->type, &cells[i]);
    }
    g_string_append_c(csv->line, '\n');
    return fputs(csv->line->str, csv->out) != EOF;
}

static bool write_row(struct table_sink *sink, const struct table *table, const struct cell *cells) {
    struct csv_sink *csv = (struct csv_sink *)sink;
    return (table->row_count || write_line(csv, table, NULL)) && write_line(csv, table, cells);
}

static void finish(struct table_sink *sink, const struct table *table) {
    struct csv_sink *csv = (struct csv_sink *)sink;
    if (!table->row_count)
        write_line(csv, table, NULL);
    g_string_free(csv->line, TRUE);
    g_string_free(csv->field, TRUE);
    g_free(csv);
}

struct table_sink *csv_open(FILE *out) {
    struct csv_sink *csv = g_new(struct csv_sink, 1);
    *csv = (struct csv_sink){{write_row, finish, false}, out, g_string_new(NULL), g_string_new(NULL)};
    return &csv->sink;
}
