#include "tests/unit/replay/screenplay.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

static void begin_batch(struct screenplay *play) {
    play->batch = (Hp__Batch){.tasks = play->task_list, .samples = &play->samples, .switches = &play->switches};
    play->samples = (Hp__Samples){.time_delta_ns = play->sample_deltas,
                                  .pid = play->pids,
                                  .tid = play->tids,
                                  .cpu = play->cpus,
                                  .event = play->events,
                                  .period = play->periods};
    play->switches = (Hp__Switches){
        .time_delta_ns = play->switch_deltas, .tid = play->switch_tids, .cpu = play->cpus, .kind = play->switch_kinds};
    play->last_sample_ns = play->last_switch_ns = 0;
    buffer_deinit(&play->stacks);
    play->stacks = (struct buffer){0};
}

struct screenplay *screenplay_create(Hp__UnwindMode unwind) {
    struct screenplay *play = g_new0(struct screenplay, 1);
    play->replayer = replayer_create(&(struct replay_options){0}, NULL);
    play->text = g_string_new(NULL);
    begin_batch(play);
    Hp__Platform platform = HP__PLATFORM__INIT;
    platform.elf_machine = EM_X86_64;
    platform.hostname = "board";
    PLAY_AGENT(play, PLATFORM, platform, &platform);
    Hp__Event *events[] = {&(Hp__Event){.name = "cpu-clock", .is_time = true}, &(Hp__Event){.name = "cycles"}};
    Hp__Collection collection = {.n_events = 2, .events = events, .frequency_hz = 1000, .unwind = unwind};
    PLAY_AGENT(play, COLLECTION, collection, &collection);
    return play;
}

void screenplay_destroy(struct screenplay *play) {
    replayer_destroy(play->replayer);
    g_clear_pointer(&play->profile, profile_destroy);
    for (size_t i = 0; i < PLAY_THREADS; i++)
        stack_history_deinit(&play->histories[i]);
    buffer_deinit(&play->stacks);
    g_string_free(play->text, true);
    g_free(play);
}

bool play_flush(struct screenplay *play) {
    play->samples.stacks = (ProtobufCBinaryData){play->stacks.size, play->stacks.data};
    struct recording_item item = {.kind = RECORDING_BATCH, .batch = &play->batch};
    bool goes_on = replayer_feed(play->replayer, &item, play->recording_bytes);
    begin_batch(play);
    return goes_on;
}

bool play_agent_record(struct screenplay *play, Hp__AgentRecord record) {
    play_flush(play);
    struct recording_item item = {.kind = RECORDING_AGENT_RECORD, .agent = &record};
    return replayer_feed(play->replayer, &item, play->recording_bytes);
}

bool play_host_record(struct screenplay *play, Hp__HostRecord record) {
    play_flush(play);
    struct recording_item item = {.kind = RECORDING_HOST_RECORD, .host = &record};
    return replayer_feed(play->replayer, &item, play->recording_bytes);
}

void play_module(struct screenplay *play, uint32_t id, const char *path, const char *identity) {
    Hp__Module module = {.id = id,
                         .path = (char *)path,
                         .identity = {strlen(identity), (uint8_t *)identity},
                         .problem = *identity ? "" : "permission denied"};
    PLAY_AGENT(play, MODULE, module, &module);
}

static uint64_t tick(struct screenplay *play) {
    if (MAX(MAX(play->batch.n_tasks, play->samples.n_tid), play->switches.n_tid) == PLAY_BATCH_ROWS)
        play_flush(play);
    return play->now_ns += PLAY_TICK_NS;
}

void play_task(struct screenplay *play, Hp__Task task) {
    task.time_ns = tick(play);
    task.samples_before = (uint32_t)play->samples.n_tid;
    task.name = task.name ? task.name : "";
    size_t i = play->batch.n_tasks++;
    play->tasks[i] = task;
    play->task_list[i] = &play->tasks[i];
}

void play_snapshot(struct screenplay *play, uint32_t pid, uint32_t tid, const struct stack_snapshot *snapshot) {
    uint64_t time_ns = tick(play);
    Hp__Samples *samples = &play->samples;
    size_t i = samples->n_tid++;
    samples->n_time_delta_ns = samples->n_pid = samples->n_cpu = samples->n_event = samples->n_period = i + 1;
    play->sample_deltas[i] = (int64_t)(time_ns - play->last_sample_ns);
    play->last_sample_ns = time_ns;
    play->pids[i] = pid;
    play->tids[i] = tid;
    play->periods[i] = PLAY_TICK_NS;
    stack_encode(&play->histories[tid % PLAY_THREADS], snapshot, &play->stacks);
}

void play_sample(struct screenplay *play, uint32_t pid, uint32_t tid, uint64_t pc) {
    play_snapshot(play, pid, tid, &(struct stack_snapshot){.user_chain = {&pc, 1}});
}

void play_switch(struct screenplay *play, uint32_t tid, Hp__Switches__Kind kind) {
    uint64_t time_ns = tick(play);
    Hp__Switches *switches = &play->switches;
    size_t i = switches->n_tid++;
    switches->n_time_delta_ns = switches->n_cpu = switches->n_kind = i + 1;
    play->switch_deltas[i] = (int64_t)(time_ns - play->last_switch_ns);
    play->last_switch_ns = time_ns;
    play->switch_tids[i] = tid;
    play->switch_kinds[i] = kind;
}

void play_symbol(struct screenplay *play, uint32_t pid, uint64_t runtime_addr, const char *name, const char *module) {
    Hp__Symbol *symbol = &(Hp__Symbol){.pid = pid,
                                       .runtime_addr = runtime_addr,
                                       .size_bytes = 0x10,
                                       .name = (char *)name,
                                       .kernel_module = (char *)module};
    play->batch.symbols = &symbol;
    play->batch.n_symbols = 1;
    play_flush(play);
}

static void assert_indexes_are_valid(const struct profile *profile) {
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.at[i];
        assert_true(sample->stack < profile->stacks.count && sample->thread < profile->threads.count &&
                    sample->event < profile->events.count && sample->time_ns <= profile->run.elapsed_ns);
        assert_true(profile->stacks.at[sample->stack].frame < profile->frames.count);
    }
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.at[i];
        assert_true(thread->name && thread->process < profile->processes.count && thread->start_ns <= thread->end_ns &&
                    thread->end_ns <= profile->run.elapsed_ns);
    }
}

const struct profile *play_cut(struct screenplay *play, const char *damage) {
    play_flush(play);
    play->profile = replayer_finish(play->replayer, damage);
    assert_indexes_are_valid(play->profile);
    return play->profile;
}

const struct profile *play_end(struct screenplay *play) {
    PLAY_AGENT(play, OUTCOME, outcome, &(Hp__Outcome){.cause = HP__OUTCOME__CAUSE__DURATION});
    PLAY_HOST(play, CLOSING, closing, &(Hp__Closing){.failure = ""});
    return play_cut(play, NULL);
}

const char *play_describe(struct screenplay *play, uint32_t sample) {
    const struct profile *profile = play->profile;
    assert_true(sample < profile->samples.count);
    g_string_truncate(play->text, 0);
    for (uint32_t at = profile->samples.at[sample].stack; at != PROFILE_NONE; at = profile->stacks.at[at].parent) {
        uint32_t frame = profile->stacks.at[at].frame;
        g_autofree char *word =
            frame == PROFILE_NONE
                ? g_strdup(" [cut]")
                : g_strdup_printf(" %s@%" PRIx64, profile->functions.at[profile->frames.at[frame].function].name,
                                  profile->frames.at[frame].elf_addr);
        g_string_prepend(play->text, word);
    }
    const struct profile_thread *thread = &profile->threads.at[profile->samples.at[sample].thread];
    g_autofree char *head = g_strdup_printf("%s/%s:", profile->processes.at[thread->process].name, thread->name);
    return g_string_prepend(play->text, head)->str;
}
