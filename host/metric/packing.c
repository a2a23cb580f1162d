#include "host/metric/packing.h"

#include "host/metric/rules.h"

bool packing_set_has(const struct metric_event_set *set, const struct metric_event *event) {
    for (size_t i = 0; i < set->event_count; i++)
        if (set->events[i] == event)
            return true;
    return false;
}

bool packing_any_set_has(const GArray *sets, const struct metric_event *event) {
    for (guint i = 0; i < sets->len; i++)
        if (packing_set_has(&g_array_index(sets, struct metric_event_set, i), event))
            return true;
    return false;
}

static struct event_demand demand_of(const struct metric_table *table, const struct metric_event *event) {
    const struct symbol *symbol = table->rules->event_symbols->pdata[event - table->events];
    return symbol->event->demand;
}

/* Hall's condition: each event can have a counter if no part of the set wants more than it may use. */
static bool fits(const struct metric_table *table, const struct metric_event_set *set) {
    unsigned wanted = 0;
    for (size_t i = 0; i < set->event_count; i++)
        wanted += demand_of(table, set->events[i]).counter_count;
    if (wanted > table->rules->counter_count)
        return false;
    for (unsigned part = 1; part < 1U << set->event_count; part++) {
        uint32_t usable = 0;
        int members = 0;
        for (size_t i = 0; i < set->event_count; i++) {
            uint32_t counters = part >> i & 1 ? set->events[i]->counters : 0;
            usable |= counters;
            members += counters != 0;
        }
        if (members > __builtin_popcount(usable))
            return false;
    }
    return true;
}

/* Adds what `set` lacks of `wish`, unless the result would not fit. */
static bool merge(const struct metric_table *table, struct metric_event_set *set, const struct metric_event_set *wish) {
    struct metric_event_set merged = *set;
    for (size_t i = 0; i < wish->event_count; i++) {
        if (packing_set_has(&merged, wish->events[i]))
            continue;
        if (merged.event_count == METRIC_SET_MAX_EVENTS)
            return false;
        merged.events[merged.event_count++] = wish->events[i];
    }
    if (!fits(table, &merged))
        return false;
    *set = merged;
    return true;
}

/* Puts `needed` into the set that already has most of `events`, or else into a new one. */
static void place(const struct metric_table *table, GArray *sets, const struct metric_event_set *needed,
                  const GPtrArray *events) {
    struct metric_event_set *best = NULL;
    size_t best_score = 0;
    for (guint i = 0; i < sets->len && needed->events[0]->kind == METRIC_EVENT_CORE; i++) {
        struct metric_event_set *set = &g_array_index(sets, struct metric_event_set, i);
        size_t score = 1;
        for (guint j = 0; j < events->len; j++)
            score += packing_set_has(set, events->pdata[j]);
        struct metric_event_set trial = *set;
        if (score > best_score && set->events[0]->kind == METRIC_EVENT_CORE && merge(table, &trial, needed)) {
            best = set;
            best_score = score;
        }
    }
    if (!best || !merge(table, best, needed))
        g_array_append_vals(sets, needed, 1);
}

static void place_together(const struct metric_table *table, GArray *sets, const GPtrArray *events) {
    struct metric_event_set needed = {0};
    for (guint i = 0; i < events->len; i++) {
        const struct metric_event *event = events->pdata[i];
        if (event->kind != METRIC_EVENT_CORE || (demand_of(table, event).is_once && packing_any_set_has(sets, event)))
            continue;
        if (!merge(table, &needed, &(struct metric_event_set){.events = {event}, .event_count = 1}))
            return;
    }
    if (needed.event_count)
        place(table, sets, &needed, events);
}

static int compare_longest_first(const void *left, const void *right) {
    return (int)(*(GPtrArray *const *)right)->len - (int)(*(GPtrArray *const *)left)->len;
}

void packing_fill_sets(const struct metric_table *table, GPtrArray *wishes, GArray *sets) {
    /* The first wish is instructions over cycles, whose events may not be repeatable. After it, a short wish is often
     * part of a longer one, and then costs nothing. */
    if (wishes->len)
        place_together(table, sets, wishes->pdata[0]);
    g_ptr_array_sort(wishes, compare_longest_first);
    for (guint i = 0; i < wishes->len; i++)
        place_together(table, sets, wishes->pdata[i]);
    for (guint i = 0; i < wishes->len; i++) {
        const GPtrArray *events = wishes->pdata[i];
        for (guint j = 0; j < events->len; j++)
            if (!packing_any_set_has(sets, events->pdata[j]))
                place(table, sets, &(struct metric_event_set){.events = {events->pdata[j]}, .event_count = 1}, events);
    }
}
