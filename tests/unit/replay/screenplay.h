/* A synthetic recording, told event by event and fed to a replayer. Each event is a millisecond after the last. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "common/stack_codec.h"
#include "host/replay/replayer.h"

enum {
    PLAY_BATCH_ROWS = 64,
    PLAY_THREADS = 64, /* thread ids are below this */
    PLAY_TICK_NS = 1000000,
};

struct screenplay {
    struct replayer *replayer;
    struct profile *profile; /* once it has ended */
    uint64_t recording_bytes;
    uint64_t now_ns;

    /* The batch in the making, which a test may spoil before it is sent. */
    Hp__Batch batch;
    Hp__Samples samples;
    Hp__Switches switches;

    Hp__Task tasks[PLAY_BATCH_ROWS], *task_list[PLAY_BATCH_ROWS];
    int64_t sample_deltas[PLAY_BATCH_ROWS], switch_deltas[PLAY_BATCH_ROWS];
    uint32_t pids[PLAY_BATCH_ROWS], tids[PLAY_BATCH_ROWS], events[PLAY_BATCH_ROWS], cpus[PLAY_BATCH_ROWS];
    uint32_t switch_tids[PLAY_BATCH_ROWS];
    uint64_t periods[PLAY_BATCH_ROWS];
    Hp__Switches__Kind switch_kinds[PLAY_BATCH_ROWS];
    uint64_t last_sample_ns, last_switch_ns;
    struct buffer stacks;
    struct stack_history histories[PLAY_THREADS];
    GString *text;
};

/* Has already sent an x86-64 platform, and a collection of the timer and "cycles". */
struct screenplay *screenplay_create(Hp__UnwindMode unwind);
void screenplay_destroy(struct screenplay *play);
DEFINE_AUTO(screenplay)

/* These send the pending batch first, and return whether the replay goes on. */
bool play_flush(struct screenplay *play);
bool play_agent_record(struct screenplay *play, Hp__AgentRecord record);
bool play_host_record(struct screenplay *play, Hp__HostRecord record);

/* A message as a compound literal. Strings that it leaves out must not be read. */
#define PLAY_AGENT(play, CASE, field, pointer)                                                                         \
    play_agent_record(play, (Hp__AgentRecord){.body_case = HP__AGENT_RECORD__BODY_##CASE, .field = (pointer)})
#define PLAY_HOST(play, CASE, field, pointer)                                                                          \
    play_host_record(play, (Hp__HostRecord){.body_case = HP__HOST_RECORD__BODY_##CASE, .field = (pointer)})

/* A file that the host lacks. `identity` is text, and may be empty. */
void play_module(struct screenplay *play, uint32_t id, const char *path, const char *identity);

void play_task(struct screenplay *play, Hp__Task task);
#define PLAY_TASK(play, KIND, ...) play_task(play, (Hp__Task){.kind = HP__TASK__KIND__##KIND, __VA_ARGS__})

void play_snapshot(struct screenplay *play, uint32_t pid, uint32_t tid, const struct stack_snapshot *snapshot);
void play_sample(struct screenplay *play, uint32_t pid, uint32_t tid, uint64_t pc);
void play_switch(struct screenplay *play, uint32_t tid, Hp__Switches__Kind kind);
void play_symbol(struct screenplay *play, uint32_t pid, uint64_t runtime_addr, const char *name, const char *module);

/* Ends the run properly, or just stops. */
const struct profile *play_end(struct screenplay *play);
const struct profile *play_cut(struct screenplay *play, const char *damage);

/* A sample as "PROCESS/THREAD: [cut] outer@ADDRESS inner@ADDRESS". The text lasts until the next call. */
const char *play_describe(struct screenplay *play, uint32_t sample);
