#include "host/metric/cpu_match.h"

#include <fnmatch.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

struct error *whole_number_parse(const char *text, uint64_t most, uint64_t *number) {
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 parsed = 0;
    if (!g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, most, &parsed, NULL))
        return error_new("'%s' is not a whole number from 0 to %" PRIu64, text, most);
    *number = parsed;
    return NULL;
}

struct error *number_list_has(const char *list, uint64_t most, uint64_t number, bool *has) {
    g_auto(GStrv) ranges = g_strsplit(list, ",", -1);
    *has = false;
    for (char **range = ranges; *range; range++) {
        char *last_text = *range;
        const char *first_text = strsep(&last_text, "-");
        uint64_t first = 0;
        uint64_t last = 0;
        TRY(whole_number_parse(first_text, most, &first));
        TRY(whole_number_parse(last_text ? last_text : first_text, most, &last));
        if (first > last)
            return error_new("the range %s-%s runs backwards", first_text, last_text);
        *has |= first <= number && number <= last;
    }
    return NULL;
}

static struct error *test_condition(const char *key, const char *value, const struct metric_cpu *cpu, bool *is_met) {
    const struct {
        const char *key;
        const char *text;
        uint32_t number;
        bool is_number;
    } fields[] = {
        {"machine", .text = cpu->machine},
        {"pmu", .text = cpu->pmu},
        {"vendor", .text = cpu->vendor},
        {"family", .number = cpu->family, true},
        {"model", .number = cpu->model, true},
        {"stepping", .number = cpu->stepping, true},
        {"implementer", .number = cpu->implementer, true},
        {"part", .number = cpu->part, true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(fields) && value && *value; i++) {
        if (g_ascii_strcasecmp(key, fields[i].key) != 0)
            continue;
        if (fields[i].is_number)
            return number_list_has(value, UINT32_MAX, fields[i].number, is_met);
        *is_met = fields[i].text && fnmatch(value, fields[i].text, FNM_CASEFOLD) == 0;
        return NULL;
    }
    return error_advise(error_new("'%s' is not a condition on the CPU", key),
                        "write KEY=VALUE with no spaces; the keys are vendor, family, model, stepping, implementer, "
                        "part, machine and pmu");
}

struct error *cpu_match(const char *conditions, const struct metric_cpu *cpu, unsigned *closeness) {
    g_auto(GStrv) words = g_strsplit(conditions, " ", -1);
    bool all_met = true;
    for (char **word = words; *word; word++) {
        char *value = *word;
        const char *key = strsep(&value, "=");
        bool is_met = false;
        TRY(test_condition(key, value, cpu, &is_met));
        all_met &= is_met;
    }
    *closeness = all_met ? g_strv_length(words) : 0;
    return NULL;
}
