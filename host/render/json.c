/* JSON: {"view": NAME, "rows": [...]} with one row on each line, or one flat object for a record.
 *
 * Jansson writes each row as it comes, so the whole document is never in memory. The output is ASCII, which keeps
 * control and bidirectional characters away from a terminal. */
#include <jansson.h>

#include "host/render/formats.h"
#include "host/render/json_text.h"

enum {
    DUMP_FLAGS = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(NUMBER_DIGITS)
};

struct json_sink {
    struct table_sink sink;
    FILE *out;
    json_t *object; /* reused, since every row has the same keys */
};

static json_t *text_to_json(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

char *json_text_quote(const char *text) {
    json_auto_t *string = text_to_json(text);
    return json_dumps(string, DUMP_FLAGS | JSON_ENCODE_ANY);
}

static json_t *cell_to_json(enum column_type type, const struct cell *cell) {
    if (cell->is_missing)
        return json_null();
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
    case COLUMN_GROUP:
        return text_to_json(cell->text);
    case COLUMN_LIST:
    case COLUMN_NUMBERS:
    case COLUMN_STACK: {
        json_t *array = json_array();
        for (unsigned i = 0; i < cell->list->len; i++)
            json_array_append_new(array, type == COLUMN_NUMBERS ? json_real(g_ascii_strtod(cell->list->pdata[i], NULL))
                                                                : text_to_json(cell->list->pdata[i]));
        return array;
    }
    case COLUMN_BOOLEAN:
        return json_boolean(cell->integer);
    case COLUMN_ID:
    case COLUMN_DEPTH:
    case COLUMN_COUNT:
        return cell->integer > INT64_MAX ? json_real((double)cell->integer) : json_integer((json_int_t)cell->integer);
    case COLUMN_MEASURE:
        return json_real(cell->measure.value);
    case COLUMN_BAR:
    case COLUMN_SECONDS:
    case COLUMN_PERCENT:
        break;
    }
    return json_real(cell->number);
}

static void open_rows(const struct json_sink *json, const struct table *table) {
    fprintf(json->out, "{\"view\": \"%s\", \"rows\": [", table->view);
}

static bool write_row(struct table_sink *sink, const struct table *table, const struct cell *cells) {
    struct json_sink *json = (struct json_sink *)sink;
    if (table->is_record)
        json_object_set_new(json->object, "view", json_string(table->view));
    for (unsigned i = 0; i < table->columns->len; i++) {
        const struct column *column = table_column(table, i);
        if (column->key)
            json_object_set_new_nocheck(json->object, column->key, cell_to_json(column->type, &cells[i]));
    }
    if (table->is_record)
        return json_dumpf(json->object, json->out, DUMP_FLAGS | JSON_INDENT(2)) == 0;

    if (!table->row_count)
        open_rows(json, table);
    fputs(table->row_count ? ",\n  " : "\n  ", json->out);
    return json_dumpf(json->object, json->out, DUMP_FLAGS) == 0;
}

static void finish(struct table_sink *sink, const struct table *table) {
    struct json_sink *json = (struct json_sink *)sink;
    if (!table->row_count)
        open_rows(json, table);
    fputs(table->is_record ? "\n" : "\n]}\n", json->out);
    json_decref(json->object);
    g_free(json);
}

struct table_sink *json_open(FILE *out) {
    struct json_sink *json = g_new(struct json_sink, 1);
    *json = (struct json_sink){{write_row, finish, false}, out, json_object()};
    return &json->sink;
}
