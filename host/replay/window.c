#include "host/replay/window.h"

#include <glib.h>

#include "host/replay/replayer.h"

enum {
    WINDOW_ALLOWANCE_BYTES = 4 << 20 /* a window may ask as much of the host as a recording of this size */
};

struct window_reader {
    struct recording_reader *items;
    struct replayer *replayer;
};

struct error *window_reader_open(const char *path, const struct replay_options *options,
                                 struct window_reader **reader) {
    struct recording_reader *items = NULL;
    TRY(recording_reader_open(path, &items));
    *reader = g_new(struct window_reader, 1);
    **reader = (struct window_reader){items, replayer_create(options, NULL)};
    return NULL;
}

void window_reader_destroy(struct window_reader *reader) {
    replayer_destroy(reader->replayer);
    recording_reader_destroy(reader->items);
    g_free(reader);
}

/* What else a recording can hold describes the run as a whole, and would pile up. */
static bool is_for_windows(const struct recording_item *item) {
    if (item->kind == RECORDING_HOST_RECORD)
        return item->host->body_case == HP__HOST_RECORD__BODY_RUN ||
               item->host->body_case == HP__HOST_RECORD__BODY_HOST_COPY;
    switch (item->agent->body_case) {
    case HP__AGENT_RECORD__BODY_PLATFORM:
    case HP__AGENT_RECORD__BODY_COLLECTION:
    case HP__AGENT_RECORD__BODY_MODULE:
    case HP__AGENT_RECORD__BODY_TOTALS:
    case HP__AGENT_RECORD__BODY_SERIES_LIST:
    case HP__AGENT_RECORD__BODY_SERIES_VALUES:
        return true;
    default:
        return false;
    }
}

static Hp__Batch samples_of(const Hp__Batch *batch) {
    Hp__Batch part = HP__BATCH__INIT;
    part.tasks = batch->tasks;
    part.n_tasks = batch->n_tasks;
    part.samples = batch->samples;
    part.symbols = batch->symbols;
    part.n_symbols = batch->n_symbols;
    return part;
}

struct error *window_reader_next(struct window_reader *reader, struct profile **window) {
    *window = NULL;
    for (struct recording_item item; (item = recording_reader_next(reader->items)).kind != RECORDING_END;) {
        Hp__Batch part;
        if (item.kind == RECORDING_BATCH) {
            part = samples_of(item.batch);
            item.batch = &part;
        } else if (!is_for_windows(&item)) {
            continue;
        }
        if (!replayer_feed(reader->replayer, &item, WINDOW_ALLOWANCE_BYTES))
            return error_new("the agent's stream is damaged: %s", replayer_fault(reader->replayer));
        if (item.kind == RECORDING_AGENT_RECORD && item.agent->body_case == HP__AGENT_RECORD__BODY_SERIES_VALUES) {
            *window = replayer_take_window(reader->replayer);
            return NULL;
        }
    }
    const char *damage = recording_reader_damage(reader->items);
    return damage ? error_new("the agent's stream is damaged: %s", damage) : NULL;
}
