#include "host/metric/formula.h"

#include <math.h>
#include <string.h>

struct parser {
    const char *at;
    GStringChunk *strings;
    GArray *steps;
    unsigned nesting;
};

size_t formula_name_length(const char *text) {
    if (!g_ascii_isalpha(*text) && *text != '_')
        return 0;
    size_t length = 1;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '.' ||
           (text[length] == '-' && g_ascii_isalpha(text[length + 1])))
        length++;
    return length;
}

struct error *formula_unexpected(const char *text, const char *expected) {
    if (!*text)
        return error_new("the line ends where %s should be", expected);
    if (*text & 0x80)
        return error_new("found the character U+%04X where %s should be", g_utf8_get_char(text), expected);
    return error_new("found '%.*s' where %s should be", (int)CLAMP(formula_name_length(text), 1, 40), text, expected);
}

static bool accept(struct parser *parser, char wanted) {
    parser->at += strspn(parser->at, " ");
    if (*parser->at != wanted)
        return false;
    parser->at++;
    return true;
}

static struct error *emit(struct parser *parser, struct formula_step step) {
    if (parser->steps->len >= FORMULA_MAX_STEPS)
        return error_new("the formula has more than %d numbers, names and operators", FORMULA_MAX_STEPS);
    g_array_append_val(parser->steps, step);
    return NULL;
}

static struct error *parse_sum(struct parser *parser);

static struct error *parse_until(struct parser *parser, char end) {
    if (++parser->nesting > FORMULA_MAX_NESTING)
        return error_new("the formula has more than %d levels of parentheses", FORMULA_MAX_NESTING);
    TRY(parse_sum(parser));
    parser->nesting--;
    return accept(parser, end) ? NULL : formula_unexpected(parser->at, end == ',' ? "','" : "')'");
}

static struct error *parse_name_or_call(struct parser *parser) {
    size_t length = formula_name_length(parser->at);
    if (length > FORMULA_MAX_NAME_BYTES)
        return error_new("a name has more than %d characters", FORMULA_MAX_NAME_BYTES);
    const char *name = g_string_chunk_insert_len(parser->strings, parser->at, (gssize)length);
    parser->at += length;
    if (!accept(parser, '('))
        return emit(parser, (struct formula_step){.op = FORMULA_NAME, .text = name});
    bool is_min = g_ascii_strcasecmp(name, "min") == 0;
    if (!is_min && g_ascii_strcasecmp(name, "max") != 0)
        return error_advise(error_new("there is no function '%s'", name), "the functions are min(a, b) and max(a, b)");
    TRY(parse_until(parser, ','));
    TRY(parse_until(parser, ')'));
    return emit(parser, (struct formula_step){.op = is_min ? FORMULA_MIN : FORMULA_MAX});
}

static struct error *parse_number(struct parser *parser) {
    char *end = NULL;
    double number = g_ascii_strtod(parser->at, &end);
    if (end == parser->at || !(g_ascii_isdigit(*parser->at) || *parser->at == '.'))
        return formula_unexpected(parser->at, "a number, a name or '('");
    if (!isfinite(number))
        return error_new("a number is too large");
    parser->at = end;
    return emit(parser, (struct formula_step){.op = FORMULA_NUMBER, .number = number});
}

static struct error *parse_factor(struct parser *parser) {
    bool is_negated = accept(parser, '-');
    if (is_negated)
        TRY(emit(parser, (struct formula_step){.op = FORMULA_NUMBER}));
    if (accept(parser, '('))
        TRY(parse_until(parser, ')'));
    else
        TRY(formula_name_length(parser->at) ? parse_name_or_call(parser) : parse_number(parser));
    return is_negated ? emit(parser, (struct formula_step){.op = FORMULA_SUBTRACT}) : NULL;
}

static struct error *parse_divisor(struct parser *parser) {
    const char *start = parser->at + strspn(parser->at, " ");
    TRY(parse_factor(parser));
    g_autofree char *divisor = g_strchomp(g_strndup(start, MIN(parser->at - start, 200)));
    g_autofree char *failure = g_strdup_printf("it divides by %s, which is zero here", divisor);
    const char *text = g_string_chunk_insert(parser->strings, failure);
    return emit(parser, (struct formula_step){.op = FORMULA_DIVIDE, .text = text});
}

static struct error *parse_product(struct parser *parser) {
    TRY(parse_factor(parser));
    for (;;) {
        if (accept(parser, '/')) {
            TRY(parse_divisor(parser));
        } else if (accept(parser, '*')) {
            TRY(parse_factor(parser));
            TRY(emit(parser, (struct formula_step){.op = FORMULA_MULTIPLY}));
        } else {
            return NULL;
        }
    }
}

static struct error *parse_sum(struct parser *parser) {
    TRY(parse_product(parser));
    for (;;) {
        bool adds = accept(parser, '+');
        if (!adds && !accept(parser, '-'))
            return NULL;
        TRY(parse_product(parser));
        TRY(emit(parser, (struct formula_step){.op = adds ? FORMULA_ADD : FORMULA_SUBTRACT}));
    }
}

struct error *formula_parse(const char **text, GStringChunk *strings, GArray *steps) {
    struct parser parser = {.at = *text, .strings = strings, .steps = steps};
    TRY(parse_sum(&parser));
    *text = parser.at;
    return NULL;
}

static double apply(enum formula_op op, double left, double right) {
    switch (op) {
    case FORMULA_ADD:
        return left + right;
    case FORMULA_SUBTRACT:
        return left - right;
    case FORMULA_MULTIPLY:
        return left * right;
    case FORMULA_DIVIDE:
        return left / right;
    case FORMULA_MIN:
        return MIN(left, right);
    default:
        return MAX(left, right);
    }
}

const char *formula_run(const GArray *steps, const double *inputs, double *result) {
    double stack[FORMULA_MAX_STEPS];
    double top = 0;
    size_t depth = 0;
    for (guint i = 0; i < steps->len; i++) {
        const struct formula_step *step = &g_array_index(steps, struct formula_step, i);
        if (step->op == FORMULA_NUMBER || step->op == FORMULA_NAME) {
            stack[depth++] = top;
            top = step->op == FORMULA_NAME ? inputs[step->input] : step->number;
        } else if (step->op == FORMULA_DIVIDE && top == 0) {
            return step->text;
        } else {
            g_assert(depth > 1);
            top = apply(step->op, stack[--depth], top);
        }
        if (!isfinite(top))
            return "it is too large to work out";
    }
    *result = top;
    return NULL;
}
