#include "host/metric/verdict.h"

#include <glib.h>

/* The metrics of some kinds of evidence that agree. */
struct witnesses {
    const struct metric_value *values[METRIC_VERDICT_MAX_FIGURES];
    size_t count;
};

/* The standing that a value has with its parents taken into account, and however small its scope is. */
static enum metric_standing testimony(const struct metric_value *values, const struct metric_value *value) {
    if (value->standing == METRIC_UNJUDGED)
        return METRIC_UNJUDGED;
    enum metric_standing least = METRIC_EXCUSED;
    for (const struct metric *metric = value->metric; metric; metric = metric->parent)
        if (values[metric->index].standing != METRIC_UNJUDGED)
            least = MIN(least, values[metric->index].standing);
    return least == METRIC_EXCUSED ? METRIC_FLAGGED : least;
}

/* `kinds` has a bit for each kind of evidence. The most severe come first. */
static struct witnesses call(const struct metric_value *values, size_t count, unsigned kinds,
                             enum metric_standing standing) {
    struct witnesses found = {0};
    for (const struct metric_value *value = values; value < values + count; value++) {
        if (!(kinds >> value->metric->evidence & 1) || testimony(values, value) != standing)
            continue;
        const struct metric_value *carried = value;
        for (size_t i = 0; i < found.count; i++)
            if (carried->severity > found.values[i]->severity) {
                const struct metric_value *displaced = found.values[i];
                found.values[i] = carried;
                carried = displaced;
            }
        if (found.count < METRIC_VERDICT_MAX_FIGURES)
            found.values[found.count++] = carried;
    }
    return found;
}

static struct metric_verdict conclude(enum metric_bound bound, struct witnesses witnesses, const char *reason) {
    static const char *const names[] = {"not enough data", "compute-bound", "data-bound"};
    struct metric_verdict verdict = {bound, names[bound], reason, .figure_count = witnesses.count};
    for (size_t i = 0; i < witnesses.count; i++)
        verdict.figures[i] = witnesses.values[i];
    return verdict;
}

struct metric_verdict metric_verdict_reach(const struct metric_value *values, size_t count) {
    enum {
        STALLS = 1 << METRIC_EVIDENCE_STALLS,
        CACHE = 1 << METRIC_EVIDENCE_CACHE,
        TLB = 1 << METRIC_EVIDENCE_TLB,
        PACE = 1 << METRIC_EVIDENCE_PACE,
    };
    /* Misses can be hidden behind other work, so stall counts outrank them. */
    struct witnesses found = call(values, count, STALLS, METRIC_FLAGGED);
    if (found.count)
        return conclude(METRIC_DATA_BOUND, found, NULL);
    found = call(values, count, STALLS, METRIC_GOOD);
    if (found.count)
        return conclude(METRIC_COMPUTE_BOUND, found, NULL);
    found = call(values, count, CACHE | TLB, METRIC_FLAGGED);
    if (found.count)
        return conclude(METRIC_DATA_BOUND, found, NULL);

    /* Code can miss the caches and not the TLB, so a quiet TLB clears it only if it also keeps pace. A doubt stands in
     * the way only where it leans to the bad side. */
    found = call(values, count, CACHE | TLB | PACE, METRIC_GOOD);
    struct witnesses doubts = call(values, count, STALLS | CACHE | TLB, METRIC_UNSURE);
    bool has_tlb = call(values, count, TLB, METRIC_GOOD).count;
    bool is_cleared =
        call(values, count, CACHE, METRIC_GOOD).count || (has_tlb && call(values, count, PACE, METRIC_GOOD).count);
    if (is_cleared && !(doubts.count && doubts.values[0]->severity > 0))
        return conclude(METRIC_COMPUTE_BOUND, found, NULL);
    if (doubts.count)
        return conclude(METRIC_NOT_ENOUGH_DATA, doubts, "there are too few samples to tell; run for longer");
    return conclude(METRIC_NOT_ENOUGH_DATA, found, "no cache misses or memory stalls were measured");
}

int metric_next_step_compare(const void *left, const void *right) {
    const struct metric_value *left_cause = ((const struct metric_next_step *)left)->cause;
    const struct metric_value *right_cause = ((const struct metric_next_step *)right)->cause;
    double left_severity = left_cause ? left_cause->severity : 0;
    double right_severity = right_cause ? right_cause->severity : 0;
    return (left_severity < right_severity) - (left_severity > right_severity);
}

size_t metric_next_steps(const struct metric_value *values, size_t count,
                         struct metric_next_step steps[METRIC_MAX_NEXT_STEPS]) {
    size_t step_count = 1;
    steps[0] = (struct metric_next_step){.analysis = "hotspots"};
    for (const struct metric_value *value = values; value < values + count; value++) {
        const char *analysis = value->metric->next_analysis;
        if (value->standing != METRIC_FLAGGED || !analysis)
            continue;
        struct metric_next_step *step = steps;
        while (step < steps + step_count && !g_str_equal(step->analysis, analysis))
            step++;
        if (step == steps + step_count)
            steps[step_count++] = (struct metric_next_step){.analysis = analysis};
        step->groups |= value->metric->group;
        if (!step->cause || value->severity > step->cause->severity)
            step->cause = value;
    }
    qsort(steps, step_count, sizeof *steps, metric_next_step_compare);
    return step_count;
}
