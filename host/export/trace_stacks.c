#include "host/export/trace_stacks.h"

#include "common/clock.h"
#include "host/analysis/call_tree.h"
#include "host/analysis/function_keys.h"

/* The slices that are open on a thread's track. */
struct open_stack {
    uint32_t node;
    uint64_t since_ns; /* its last sample */
    uint64_t width_ns;
    uint64_t free_ns; /* the earliest time for the track's next event */
};

struct chart {
    struct trace_writer *writer;
    const struct call_tree *tree;
    struct open_stack *open; /* by thread */
    GArray *entered;
};

static uint32_t level_of(const struct call_tree *tree, uint32_t node) {
    return node == CALL_TREE_TOP ? 0 : tree->nodes[node].depth + 1;
}

/* Perfetto sorts ends before the beginnings of the same moment, so a slice of no length would never end. */
static void move_to(struct chart *chart, uint32_t thread, uint32_t node, uint64_t time_ns) {
    const struct call_tree *tree = chart->tree;
    uint32_t left = chart->open[thread].node;
    time_ns = MAX(time_ns, chart->open[thread].free_ns);
    chart->open[thread].node = node;
    chart->open[thread].free_ns = time_ns + (node != CALL_TREE_TOP);
    g_array_set_size(chart->entered, 0);
    while (left != node) {
        if (level_of(tree, left) >= level_of(tree, node)) {
            trace_thread_event(chart->writer, 'E', thread, TRACK_STACKS, time_ns, ",\"name\":%s",
                               trace_quote(chart->writer, function_name(tree->profile, tree->nodes[left].key)));
            left = tree->nodes[left].parent;
        } else {
            g_array_append_val(chart->entered, tree->nodes[node].key);
            node = tree->nodes[node].parent;
        }
    }
    for (unsigned i = chart->entered->len; i-- > 0;) {
        const char *name = function_name(tree->profile, g_array_index(chart->entered, uint32_t, i));
        trace_thread_event(chart->writer, 'B', thread, TRACK_STACKS, time_ns, ",\"cat\":\"sample\",\"name\":%s",
                           trace_quote(chart->writer, name));
    }
}

static void close_stack(struct chart *chart, uint32_t thread) {
    const struct open_stack *open = &chart->open[thread];
    uint64_t end_ns = MIN(open->since_ns + open->width_ns, chart->writer->selection->to_ns);
    end_ns = MIN(end_ns, chart->tree->profile->threads.at[thread].end_ns);
    move_to(chart, thread, CALL_TREE_TOP, end_ns);
}

/* A sample of an event that is no clock has no length of its own, so it is drawn as long as the timer's. */
static uint64_t width_of(const struct selection *selection, const struct profile_sample *sample) {
    uint64_t timer_ns = NS_PER_S / MAX(selection->profile->run.frequency_hz, 1);
    return selection_event(selection)->is_time ? MIN(sample->period, NS_PER_S) : timer_ns;
}

void trace_put_stacks(struct trace_writer *writer) {
    const struct selection *selection = writer->selection;
    const struct profile *profile = selection->profile;
    AUTO(call_tree) tree = call_tree_of_all_events(selection);
    g_autofree struct open_stack *stacks = g_new0(struct open_stack, (size_t)profile->threads.count + 1);
    g_autoptr(GArray) entered = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) thread_by_tid = g_hash_table_new(NULL, NULL);
    struct chart chart = {writer, tree, stacks, entered};
    for (uint32_t i = 0; i < profile->samples.count && !ferror(writer->out); i++) {
        const struct profile_sample *sample = &profile->samples.at[i];
        if (!selection_holds(selection, sample))
            continue;
        struct open_stack *open = &stacks[sample->thread];
        uint64_t time_ns = MAX(sample->time_ns, open->since_ns);
        /* After an exec, another of the profile's threads has the same id, and so the same track. */
        void *tid = GUINT_TO_POINTER(profile->threads.at[sample->thread].tid);
        uint32_t previous = GPOINTER_TO_UINT(g_hash_table_lookup(thread_by_tid, tid));
        if (previous && previous - 1 != sample->thread) {
            close_stack(&chart, previous - 1);
            open->free_ns = MAX(open->free_ns, stacks[previous - 1].free_ns);
        }
        g_hash_table_insert(thread_by_tid, tid, GUINT_TO_POINTER(sample->thread + 1));
        /* A sample that is late by half a period follows time off the CPU, or outside the filters. */
        if (time_ns - open->since_ns > open->width_ns * 3 / 2)
            close_stack(&chart, sample->thread);
        move_to(&chart, sample->thread, tree->node_of_stack[sample->stack], time_ns);
        open->since_ns = time_ns;
        open->width_ns = width_of(selection, sample);
    }
    for (uint32_t i = 0; i < profile->threads.count; i++)
        close_stack(&chart, i);
}
