#include "host/cli/record_options.h"

#include <string.h>

#include "common/clock.h"
#include "host/analysis/schedule.h"
#include "host/cli/arguments.h"
#include "host/cli/metric_files.h"
#include "host/metric/groups.h"
#include "host/profile/repetition.h"

enum {
    MAX_FREQUENCY_HZ = 100000,
    MIN_STACK_BYTES = 64,
    MAX_STACK_BYTES = 64 << 10,
    MIN_RING_BYTES = 8 << 10,
    MAX_RING_BYTES = 1 << 30,
    MAX_CPU = 8191,
    MIN_LINK_TIMEOUT_S = 2, /* a heartbeat comes each second */
    MAX_LINK_TIMEOUT_S = 86400,
    MAX_STEM_BYTES = 100,
    MIN_INTERVAL_MS = 10, /* the kernel counts CPU time in ticks of this */
    MONITOR_INTERVAL_MS = 250,
    LIVE_INTERVAL_MS = 1000,
    MIN_LIVE_INTERVAL_MS = 100,
};

/* Options that have to be checked and converted, as they were typed. */
enum typed {
    OUTPUT,
    ANALYSIS,
    FREQUENCY,
    INTERVAL,
    UNWIND,
    STACK_SIZE,
    BUFFER_SIZE,
    CPUS,
    TARGET_CPUS,
    AGENT_CPU,
    PID,
    PROCESS_NAME,
    DURATION,
    DELAY,
    REPEAT,
    LINK_TIMEOUT,
    CWD,
    VIEW,
    TYPED_COUNT,
};

struct record_options {
    struct settings settings;
    char *typed[TYPED_COUNT];
    char **typed_events;
    char **typed_groups;
    struct metric_files metric_files;
    char **environment;
    char **uploads;
    char **downloads;
    gboolean system_wide;
    gboolean raw_stacks;
    gboolean start_paused;
    struct page_options page;

    char **command;
    char **rerun_options;
    uint32_t target_cpus;
    char *stem;
    GPtrArray *events;
    struct metric_options metrics;
    Hp__CollectOptions collect;
    Hp__Start start;
};

void record_options_destroy(struct record_options *options) {
    settings_deinit(&options->settings);
    for (size_t i = 0; i < TYPED_COUNT; i++)
        g_free(options->typed[i]);
    g_strfreev(options->typed_events);
    g_strfreev(options->typed_groups);
    metric_files_deinit(&options->metric_files);
    g_strfreev(options->environment);
    g_strfreev(options->uploads);
    g_strfreev(options->downloads);
    g_free(options->command);
    g_strfreev(options->rerun_options);
    g_free(options->stem);
    g_ptr_array_unref(options->events);
    g_free(options->collect.cpus);
    g_free(options->start.agent_cpus);
    g_free(options);
}

/* `hostprof top` has the options that say what runs and how it is sampled, and three of its own. */
static void add_live_entries(struct record_options *options, GOptionContext *context, const GOptionEntry *entries) {
    static const char *const shared[] = {
        "pid",      "process-name", "system-wide", "duration",   "link-timeout", "env",  "cwd",       "upload",
        "download", "frequency",    "unwind",      "stack-size", "buffer-size",  "cpus", "agent-cpu", NULL};
    const GOptionArg one = G_OPTION_ARG_FILENAME;
    const GOptionEntry own[] = {
        {"view", 0, 0, one, &options->typed[VIEW], "functions (default), threads, processes or counters", "VIEW"},
        {"interval", 0, 0, one, &options->typed[INTERVAL], "Between frames (default: 1)", "SECONDS"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->typed_events, "Count these events too",
         "NAME[,NAME...]"},
        {0},
    };
    settings_add_options(&options->settings, context, own);
    for (; entries->long_name; entries++)
        if (g_strv_contains(shared, entries->long_name))
            settings_add_options(&options->settings, context, (GOptionEntry[]){*entries, {0}});
}

static void add_entries(struct record_options *options, GOptionContext *context) {
    char **typed = options->typed;
    const GOptionArg one = G_OPTION_ARG_FILENAME;
    const GOptionArg many = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, one, &typed[OUTPUT], "The recording (default: a new NAME.hostprof)", "FILE"},
        {"pid", 0, 0, one, &typed[PID], "Attach to a running process", "PID"},
        {"process-name", 0, 0, one, &typed[PROCESS_NAME], "Attach by name, waiting for it to start", "NAME"},
        {"system-wide", 0, 0, G_OPTION_ARG_NONE, &options->system_wide, "Every process, and the kernel", NULL},
        {"duration", 0, 0, one, &typed[DURATION], "Stop after this long", "SECONDS"},
        {"delay", 0, 0, one, &typed[DELAY], "Start sampling after this long", "SECONDS"},
        {"start-paused", 0, 0, G_OPTION_ARG_NONE, &options->start_paused, "Collect only once the program resumes",
         NULL},
        {"repeat", 0, 0, one, &typed[REPEAT], "Run the program N times, so that diff knows how runs vary", "N"},
        {"link-timeout", 0, 0, one, &typed[LINK_TIMEOUT], "Give up on a silent target after this long (default: 15)",
         "SECONDS"},
        {"env", 0, 0, many, &options->environment, "Set a variable for the program (repeatable)", "NAME=VALUE"},
        {"cwd", 0, 0, one, &typed[CWD], "Run the program in this folder of the target", "DIR"},
        {"upload", 0, 0, many, &options->uploads, "Take a file or folder along (repeatable)", "PATH"},
        {"download", 0, 0, many, &options->downloads, "Bring one back afterwards (repeatable)", "PATH"},
        {"analysis", 0, 0, one, &typed[ANALYSIS],
         "hotspots (default), snapshot, general, memory, threading, monitor, callgraph", "NAME"},
        {"groups", 0, 0, many, &options->typed_groups, "Only these: l1, l2, tlb, vector, topdown, bandwidth", "LIST"},
        {"target-cpus", 0, 0, one, &typed[TARGET_CPUS], "Judge CPU usage against N CPUs, not all", "N"},
        {"frequency", 0, 0, one, &typed[FREQUENCY], "Samples a second (default: 1000)", "HZ"},
        {"interval", 0, 0, one, &typed[INTERVAL], "Between readings of counters (monitor: 0.25)", "SECONDS"},
        {"event", 0, 0, many, &options->typed_events, "Sample these events too (monitor: count them)",
         "NAME[,NAME...]"},
        {"unwind", 0, 0, one, &typed[UNWIND], "How stacks are taken: dwarf (default), fp, none", "MODE"},
        {"raw-stacks", 0, 0, G_OPTION_ARG_NONE, &options->raw_stacks, "Send stacks with the program's data in them",
         NULL},
        {"stack-size", 0, 0, one, &typed[STACK_SIZE], "Stack copied per sample, up to 64K", "BYTES"},
        {"buffer-size", 0, 0, one, &typed[BUFFER_SIZE], "The kernel's ring for each CPU", "BYTES"},
        {"cpus", 0, 0, one, &typed[CPUS], "Sample only on these CPUs, such as 0,4-7", "LIST"},
        {"agent-cpu", 0, 0, one, &typed[AGENT_CPU], "Keep the agent on this CPU", "CPU"},
        {0},
    };
    settings_add_link_options(&options->settings, context);
    if (options->collect.is_live) {
        add_live_entries(options, context, entries);
    } else {
        settings_add_options(&options->settings, context, entries);
        metric_files_add_option(&options->metric_files, &options->settings, context);
    }
    settings_add_search_options(&options->settings, context);
}

/* Leaves `*value` alone if the option was not given. */
static struct error *read_number(const char *option, const char *text, bool is_size, uint32_t minimum, uint32_t maximum,
                                 uint32_t *value) {
    uint64_t number = *value;
    if (text)
        TRY(arguments_number(option, text, is_size, minimum, maximum, &number));
    *value = (uint32_t)number;
    return NULL;
}

static struct error *read_cpus(const char *option, const char *text, uint32_t **cpus, size_t *count) {
    if (!text)
        return NULL;
    bool chosen[MAX_CPU + 1] = {false};
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    bool valid = *ranges != NULL;
    for (char **range = ranges; valid && *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 first = 0;
        guint64 last = 0;
        valid = ends[0] && g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, MAX_CPU, &first, NULL) &&
                g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, first, MAX_CPU, &last, NULL);
        for (guint64 cpu = first; valid && cpu <= last; cpu++)
            chosen[cpu] = true;
    }
    if (!valid)
        return error_advise(error_new("%s cannot be '%s'", option, text), "give CPU numbers, such as 2 or 0,4-7");
    *cpus = g_new(uint32_t, MAX_CPU + 1);
    for (uint32_t cpu = 0; cpu <= MAX_CPU; cpu++)
        if (chosen[cpu])
            (*cpus)[(*count)++] = cpu;
    return NULL;
}

/* Commas separate events, except between the slashes of a name such as cpu/event=0x3c,umask=0/. */
static void split_events(const char *list, GPtrArray *events) {
    bool in_terms = false;
    for (const char *start = list, *end = list;; end++) {
        in_terms ^= *end == '/';
        if (*end && (*end != ',' || in_terms))
            continue;
        g_autofree char *name = g_strstrip(g_strndup(start, (size_t)(end - start)));
        if (*name && !g_ptr_array_find_with_equal_func(events, name, g_str_equal, NULL))
            g_ptr_array_add(events, STEAL(name));
        if (!*end)
            return;
        start = end + 1;
    }
}

static struct error *read_unwind(const char *text, Hp__UnwindMode *mode) {
    static const char *const names[] = {
        [HP__UNWIND_MODE__DWARF] = "dwarf", [HP__UNWIND_MODE__FRAME_POINTERS] = "fp", [HP__UNWIND_MODE__NONE] = "none"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        *mode = (Hp__UnwindMode)i;
        if (!text || g_ascii_strcasecmp(text, names[i]) == 0)
            return NULL;
    }
    return error_advise(error_new("--unwind cannot be '%s'", text), "choose dwarf, fp or none");
}

static struct error *read_analysis(const char *text, const char **analysis) {
    static const char *const names[] = {"hotspots",  "snapshot", "general",  "memory",
                                        "threading", "monitor",  "callgraph"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        *analysis = names[i];
        if (!text || g_ascii_strcasecmp(text, names[i]) == 0)
            return NULL;
    }
    return error_advise(error_new("this hostprof has no analysis '%s'", text),
                        "it has: hotspots, snapshot, general, memory, threading, monitor, callgraph");
}

static struct error *read_metrics(struct record_options *options) {
    struct metric_options *metrics = &options->metrics;
    for (char **list = options->typed_groups; list && *list; list++)
        TRY(metric_groups_parse(*list, &metrics->groups));
    TRY(metric_files_read(&options->metric_files));
    metrics->files = options->metric_files.files;
    metrics->file_count = options->metric_files.count;
    return NULL;
}

/* Such a run counts the events of --event, and needs no subject. */
static bool watches_counters(const struct record_options *options) {
    return options->collect.series_only || options->collect.is_live;
}

static struct error *read_series(struct record_options *options) {
    static const char *const for_sampling[] = {"--frequency",   "--unwind", "--raw-stacks", "--stack-size",
                                               "--buffer-size", "--cpus",   "--repeat",     "--start-paused"};
    Hp__CollectOptions *collect = &options->collect;
    const char *interval = options->typed[INTERVAL];
    uint64_t minimum_ms = collect->is_live ? MIN_LIVE_INTERVAL_MS : MIN_INTERVAL_MS;
    options->metrics.are_unwanted = watches_counters(options);
    if (watches_counters(options))
        collect->series_interval_ns = (collect->is_live ? LIVE_INTERVAL_MS : MONITOR_INTERVAL_MS) * NS_PER_MS;
    if (interval)
        TRY(arguments_seconds("--interval", interval, &collect->series_interval_ns));
    if (interval && collect->series_interval_ns < minimum_ms * NS_PER_MS)
        return error_advise(error_new("--interval cannot be '%s'", interval), "give %g seconds or more",
                            (double)minimum_ms / 1000);
    if (!collect->series_only)
        return NULL;
    const char *stray = options->typed_groups ? "--groups" : NULL;
    for (char **word = options->rerun_options; *word; word++)
        for (size_t i = 0; i < ARRAY_LENGTH(for_sampling); i++)
            stray = g_str_has_prefix(*word, for_sampling[i]) ? for_sampling[i] : stray;
    if (stray)
        return error_advise(error_new("%s is for sampling, and --analysis=monitor takes no samples", stray),
                            "leave it out; --interval sets how often counters are read, and --event adds some");
    return NULL;
}

static struct error *read_collection(struct record_options *options) {
    char **typed = options->typed;
    Hp__CollectOptions *collect = &options->collect;
    TRY(read_metrics(options));
    TRY(read_series(options));
    uint32_t ring_bytes = 0;
    TRY(read_number("--frequency", typed[FREQUENCY], false, 1, MAX_FREQUENCY_HZ, &collect->frequency_hz));
    TRY(read_number("--stack-size", typed[STACK_SIZE], true, MIN_STACK_BYTES, MAX_STACK_BYTES,
                    &collect->stack_copy_bytes));
    TRY(read_number("--buffer-size", typed[BUFFER_SIZE], true, MIN_RING_BYTES, MAX_RING_BYTES, &ring_bytes));
    TRY(read_cpus("--cpus", typed[CPUS], &collect->cpus, &collect->n_cpus));
    TRY(read_cpus("--agent-cpu", typed[AGENT_CPU], &options->start.agent_cpus, &options->start.n_agent_cpus));
    TRY(read_unwind(typed[UNWIND], &collect->unwind));
    for (char **list = options->typed_events; list && *list; list++)
        split_events(*list, options->events);
    if (watches_counters(options)) {
        collect->counted_events = (char **)options->events->pdata;
        collect->n_counted_events = options->events->len;
    } else {
        collect->events = (char **)options->events->pdata;
        collect->n_events = options->events->len;
    }
    collect->ring_bytes = ring_bytes;
    collect->raw_stacks = options->raw_stacks;
    collect->start_paused = options->start_paused;
    options->start.collect = collect;
    return NULL;
}

static struct error *check_program_options(const struct record_options *options) {
    const char *stray = options->environment    ? "--env"
                        : options->typed[CWD]   ? "--cwd"
                        : options->uploads      ? "--upload"
                        : options->start_paused ? "--start-paused"
                                                : NULL;
    if (stray && !options->command)
        return error_advise(error_new("%s is for a program that hostprof starts", stray),
                            "leave it out when attaching");
    for (char **variable = options->environment; variable && *variable; variable++)
        if (!strchr(*variable, '=') || **variable == '=')
            return error_advise(error_new("--env cannot be '%s'", *variable), "write --env=NAME=VALUE");
    return NULL;
}

static struct error *read_repeat(struct record_options *options) {
    char **typed = options->typed;
    TRY(read_number("--repeat", typed[REPEAT], false, 1, PROFILE_MAX_REPETITIONS, &options->start.runs));
    if (typed[REPEAT] && !options->command)
        return error_advise(error_new("--repeat is for a program that hostprof starts"), "leave it out when attaching");
    if (options->start.runs == 1)
        options->start.runs = 0;
    if (options->start.runs && (typed[DURATION] || typed[DELAY]))
        return error_advise(error_new("--repeat records whole runs, which %s would cut short",
                                      typed[DURATION] ? "--duration" : "--delay"),
                            "record whole runs, and compare a part of each with `hostprof diff --time=FROM-TO`");
    return NULL;
}

static struct error *read_subject(struct record_options *options) {
    char **typed = options->typed;
    Hp__Start *start = &options->start;
    if (watches_counters(options) && !typed[PID] && !typed[PROCESS_NAME] && !options->command)
        options->system_wide = true;
    int choices = !!typed[PID] + !!typed[PROCESS_NAME] + (options->command || options->system_wide);
    if (choices != 1)
        return error_advise(
            error_new(choices ? "there is more than one thing to profile" : "there is nothing to profile"),
            "give one of: a program, --pid, --process-name, --system-wide; see `hostprof --help`");
    if (g_str_equal(options->metrics.analysis, "callgraph") && !options->command)
        return error_advise(error_new("--analysis=callgraph cannot follow a program that is running already"),
                            "build it with -finstrument-functions and let hostprof launch it; or leave the analysis "
                            "out, for call stacks without counts");
    TRY(read_number("--pid", typed[PID], false, 1, INT32_MAX, &start->pid));
    if (typed[PROCESS_NAME] && !*typed[PROCESS_NAME])
        return error_advise(error_new("--process-name is empty"), "give the name that `ps` shows on the target");
    TRY(read_number("--link-timeout", typed[LINK_TIMEOUT], false, MIN_LINK_TIMEOUT_S, MAX_LINK_TIMEOUT_S,
                    &start->link_timeout_s));
    if (typed[DELAY])
        TRY(arguments_seconds("--delay", typed[DELAY], &start->delay_ns));
    if (typed[DURATION])
        TRY(arguments_seconds("--duration", typed[DURATION], &start->duration_ns));
    if (typed[DURATION] && start->duration_ns == 0)
        return error_advise(error_new("--duration cannot be 0"), "leave it out to record until the end");
    start->process_name = typed[PROCESS_NAME];
    start->system_wide = options->system_wide;
    TRY(read_repeat(options));
    return check_program_options(options);
}

/* The default recording's name, which has to be easy to type again. */
static char *make_stem(const struct record_options *options) {
    if (options->start.pid)
        return g_strdup_printf("pid%u", options->start.pid);
    g_autofree char *name = g_path_get_basename(options->system_wide ? "system"
                                                : options->command   ? options->command[0]
                                                                     : options->typed[PROCESS_NAME]);
    const char *visible = name + strspn(name, "-./");
    char *stem = g_strndup(*visible ? visible : "program", MAX_STEM_BYTES);
    for (char *byte = stem; *byte; byte++)
        if ((unsigned char)*byte < 0x80 && !g_ascii_isalnum(*byte) && !strchr("+-._", *byte))
            *byte = '_';
    return stem;
}

/* For a report to suggest the next command. Recordings get passed around, and a variable's value may be a secret. */
static char **list_rerun_options(const struct settings *settings) {
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    arguments_spell(&g_array_index(settings->entries, GOptionEntry, 0), words);
    for (guint i = words->len; i-- > 0;) {
        char *word = words->pdata[i];
        if (g_str_has_prefix(word, "--env="))
            *strchrnul(word + strlen("--env="), '=') = '\0';
        else if (g_regex_match_simple("^--(target|output|analysis|groups)=", word, G_REGEX_RAW, 0))
            g_ptr_array_remove_index(words, i);
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

struct error *record_options_parse(const char *command, const char *summary, int argc, char **argv,
                                   struct record_options **options) {
    AUTO(record_options) parsed = g_new0(struct record_options, 1);
    parsed->events = g_ptr_array_new_with_free_func(g_free);
    hp__collect_options__init(&parsed->collect);
    hp__start__init(&parsed->start);

    g_autoptr(GOptionContext) context = g_option_context_new("[--] PROGRAM [ARG...]");
    g_option_context_set_summary(context, summary);
    g_option_context_set_strict_posix(context, TRUE);
    parsed->collect.is_live = g_str_equal(command, "hostprof top");
    add_entries(parsed, context);
    if (g_str_equal(command, "hostprof"))
        page_options_add(&parsed->page, context);
    bool helped = false;
    TRY(arguments_parse(context, command, &argc, &argv, &helped));
    if (helped)
        return NULL;
    if (argc > 1) {
        parsed->command = g_new0(char *, argc);
        memcpy(parsed->command, argv + 1, sizeof(char *) * (size_t)(argc - 1));
    }
    parsed->rerun_options = list_rerun_options(&parsed->settings);
    TRY(read_analysis(parsed->typed[ANALYSIS], &parsed->metrics.analysis));
    parsed->collect.waits = g_str_equal(parsed->metrics.analysis, "threading");
    parsed->collect.series_only = g_str_equal(parsed->metrics.analysis, "monitor");
    TRY(read_number("--target-cpus", parsed->typed[TARGET_CPUS], false, 1, SCHEDULE_MAX_CPUS, &parsed->target_cpus));
    TRY(read_subject(parsed));
    TRY(read_collection(parsed));
    TRY(settings_resolve(&parsed->settings));
    if (parsed->typed[OUTPUT] && !*parsed->typed[OUTPUT])
        return error_advise(error_new("-o is empty"), "name the recording, or leave -o out");
    if (g_strcmp0(parsed->typed[OUTPUT], "-") == 0)
        return error_advise(error_new("-o - would mix the recording with the program's output"),
                            "name a file or a FIFO; if the program prints nothing, -o /dev/stdout works too");
    arguments_expand_home(&parsed->typed[OUTPUT]);
    for (char **path = parsed->uploads; path && *path; path++)
        arguments_expand_home(path);
    parsed->stem = make_stem(parsed);
    *options = STEAL(parsed);
    return NULL;
}

struct capture_request record_options_request(const struct record_options *options) {
    return (struct capture_request){
        .link = settings_link_options(&options->settings),
        .search = settings_search_paths(&options->settings),
        .source_maps = options->settings.source_maps,
        .destination = {options->typed[OUTPUT], options->stem, options->raw_stacks},
        .metrics = options->metrics,
        .start = options->start,
        .command = options->command,
        .environment = options->environment,
        .cwd = options->typed[CWD],
        .uploads = options->uploads,
        .downloads = options->downloads,
        .rerun_options = options->rerun_options,
        .target_cpus = options->target_cpus,
    };
}

struct page_options record_options_page(const struct record_options *options) {
    return options->page;
}

const struct settings *record_options_settings(const struct record_options *options) {
    return &options->settings;
}

const char *record_options_view(const struct record_options *options) {
    return options->typed[VIEW];
}
