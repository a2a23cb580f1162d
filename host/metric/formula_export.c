#include "host/metric/formula_export.h"

#include <math.h>

#include "host/metric/binding.h"

static void append_number(GString *json, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(json, g_ascii_dtostr(text, sizeof(text), isfinite(number) ? number : 0));
}

static void append_input(GString *json, const struct formula_input *input) {
    if (!input->parts) {
        g_string_append_printf(json, "\"%s\"", input->symbol->name);
        return;
    }
    append_number(g_string_append(json, "{\"countPerSample\":"), input->count_per_sample);
    g_string_append(json, ",\"parts\":[");
    for (guint i = 0; i < input->parts->len; i++) {
        const struct input_part *part = &g_array_index(input->parts, struct input_part, i);
        g_string_append_printf(json, "%s[%zu,", i ? "," : "", part->source);
        append_number(json, part->weight);
        g_string_append_c(json, ']');
    }
    g_string_append(json, "]}");
}

static void append_step(GString *json, const struct formula_step *step) {
    static const char *const operators[] = {
        [FORMULA_ADD] = "+",    [FORMULA_SUBTRACT] = "-", [FORMULA_MULTIPLY] = "*",
        [FORMULA_DIVIDE] = "/", [FORMULA_MIN] = "min",    [FORMULA_MAX] = "max",
    };
    if (step->op == FORMULA_NUMBER)
        append_number(json, step->number);
    else if (step->op == FORMULA_NAME)
        g_string_append_printf(json, "[%zu]", step->input);
    else
        g_string_append_printf(json, "\"%s\"", operators[step->op]);
}

static void append_formula(GString *json, const struct bound_formula *formula) {
    if (formula->problem || !formula->steps->len) {
        g_string_append(json, formula->problem ? "false" : "null");
        return;
    }
    g_string_append(json, "{\"inputs\":[");
    for (guint i = 0; i < formula->inputs->len; i++)
        append_input(g_string_append(json, i ? "," : ""), &g_array_index(formula->inputs, struct formula_input, i));
    g_string_append(json, "],\"steps\":[");
    for (guint i = 0; i < formula->steps->len; i++)
        append_step(g_string_append(json, i ? "," : ""), &g_array_index(formula->steps, struct formula_step, i));
    g_string_append(json, "]}");
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

char *metric_formula_export(const struct metric_evaluator *evaluator, const struct metric *metric) {
    const struct symbol *symbol = NULL;
    const struct bound_metric *bound = metric_evaluator_binding(evaluator, metric, &symbol);
    GString *json = g_string_new(NULL);
    append_formula(g_string_append(json, "{\"value\":"), &bound->value);
    append_formula(g_string_append(json, ",\"limit\":"), &bound->limit);
    append_formula(g_string_append(json, ",\"condition\":"), &bound->condition);
    g_string_append_printf(json, ",\"highIsBad\":%s,\"isShare\":%s,\"isEstimate\":%s}",
                           boolean(symbol->threshold && symbol->threshold->high_is_bad), boolean(metric->is_share),
                           boolean(bound->value.is_estimate));
    return g_string_free(json, FALSE);
}
