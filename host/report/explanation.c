#include "host/report/explanation.h"

static void explanation_clear(void *element) {
    struct explanation *explanation = element;
    g_free(explanation->key);
    g_free(explanation->heading);
    g_free(explanation->meaning);
    g_free(explanation->advice);
}

GArray *explanations_create(void) {
    GArray *explanations = g_array_new(FALSE, FALSE, sizeof(struct explanation));
    g_array_set_clear_func(explanations, explanation_clear);
    return explanations;
}

void explanations_add(GArray *explanations, const char *key, const char *heading, const char *meaning,
                      const char *advice) {
    for (unsigned i = 0; i < explanations->len; i++)
        if (g_str_equal(g_array_index(explanations, struct explanation, i).key, key))
            return;
    struct explanation explanation = {g_strdup(key), g_strdup(heading), g_strdup(meaning), g_strdup(advice)};
    g_array_append_val(explanations, explanation);
}
