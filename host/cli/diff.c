#include "host/cli/diff.h"

#include "host/cli/arguments.h"
#include "host/cli/diff_output.h"
#include "host/cli/messages.h"
#include "host/cli/report_options.h"
#include "host/diff/doubts.h"
#include "host/diff/gate.h"

enum {
    EXIT_REGRESSION = 1,
    MAX_LIMIT_PERCENT = 1000000,
};

struct diff_options {
    char *typed_format;
    char *typed_limit;
    char *metric;
    gboolean total;
    struct report_options *shared; /* NULL after --help */
    const struct diff_format *format;
    double limit_percent;
    const char *paths[SIDE_COUNT];
};

static void diff_options_deinit(struct diff_options *options) {
    g_free(options->typed_format);
    g_free(options->typed_limit);
    g_free(options->metric);
    g_clear_pointer(&options->shared, report_options_destroy);
}

static struct error *parse_options(int argc, char **argv, struct diff_options *options) {
    const GOptionArg one = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"format", 0, 0, one, &options->typed_format, "text (default), csv, json or html", "FORMAT"},
        {"fail-above", 0, 0, one, &options->typed_limit, "Exit with 1 on a real regression above this", "PERCENT"},
        {"metric", 0, 0, one, &options->metric, "Judge this metric or event (default: cpu_s)", "NAME"},
        {"total", 0, 0, G_OPTION_ARG_NONE, &options->total, "Rank functions with their callees", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("BEFORE AFTER");
    g_option_context_set_summary(context, "Compares two recordings, and marks the changes that noise explains.");
    g_option_context_set_description(context, "A filter's NAME has to match in one of the two. With --fail-above, the "
                                              "exit status is 125 if it cannot judge.\n");
    g_option_context_add_main_entries(context, entries, NULL);
    TRY(report_options_parse_shared(context, "hostprof diff", &argc, &argv, &options->shared));
    if (!options->shared)
        return NULL;
    if (argc - 1 != SIDE_COUNT)
        return error_advise(error_new("diff takes two recordings, and got %d", argc - 1),
                            "write `hostprof diff BEFORE AFTER`, and quote a path that has spaces");
    options->paths[BEFORE] = argv[1];
    options->paths[AFTER] = argv[2];
    TRY(diff_format_find(options->typed_format, &options->format));
    if (options->shared->pruning.max_rows == REPORT_ROWS_UNSET)
        options->shared->pruning.max_rows = options->format->usual_rows;
    if (options->typed_limit)
        TRY(arguments_percent("--fail-above", options->typed_limit, MAX_LIMIT_PERCENT, &options->limit_percent));
    return report_files_check_output(options->shared->output_path);
}

/* The user may have meant to profile diff(1). */
static struct error *mention_namesake(struct error *error, const char *path) {
    if (!error || g_str_has_suffix(path, ".hostprof"))
        return error;
    AUTO_FREE char *remedy = STEAL(error->remedy);
    return error_advise(error, "%s%sto profile the program of that name, write `hostprof -- diff`",
                        remedy ? remedy : "", remedy ? "; " : "");
}

/* Each recording may be of another target, with its own section in the config file. */
static struct error *load(const struct settings *typed, const char *path, struct profile **profile) {
    CLEANUP(settings_deinit)
    struct settings settings = {.config_file = g_strdup(typed->config_file),
                                .sysroot = g_strdup(typed->sysroot),
                                .symbols = g_strdupv(typed->symbols)};
    TRY(mention_namesake(settings_resolve_for_recording(&settings, path), path));
    return report_files_load(path, &settings, profile);
}

/* The report is written even where the gate cannot judge, since it shows why. */
static struct error *conclude(const struct diff_options *options, const struct comparison *comparison,
                              int *exit_status) {
    struct gate_result gate = {0};
    struct error *refusal = options->typed_limit ? gate_judge(comparison, options->limit_percent, &gate)
                            : options->metric    ? gate_check_metric(comparison)
                                                 : NULL;
    g_autofree char *sentence = gate.sentence;
    g_autoptr(GPtrArray) doubts = doubts_find(comparison);
    struct diff_output output = {comparison, doubts, refusal ? refusal->message : sentence, options->shared->pruning};
    struct error *error = report_files_write(options->shared->output_path, stdout, options->format->write, &output);
    for (unsigned i = 0; i < doubts->len; i++)
        message_print("warning: %s", (const char *)doubts->pdata[i]);
    if (sentence)
        message_print("%s", sentence);
    *exit_status = gate.has_failed ? EXIT_REGRESSION : 0;
    return error_keep_first(error, refusal);
}

static struct error *run_diff(int argc, char **argv, int *exit_status) {
    CLEANUP(diff_options_deinit) struct diff_options options = {0};
    TRY(parse_options(argc, argv, &options));
    if (!options.shared)
        return NULL;
    AUTO(profile) before = NULL;
    AUTO(profile) after = NULL;
    TRY(load(&options.shared->settings, options.paths[BEFORE], &before));
    TRY(load(&options.shared->settings, options.paths[AFTER], &after));
    struct comparison_request request = {
        .profiles = {before, after},
        .names = {options.paths[BEFORE], options.paths[AFTER]},
        .filters = options.shared->filters,
        .metric = options.metric,
        .ranks_by_total = options.total,
        .with_paths = options.format->needs_paths,
    };
    AUTO(comparison) comparison = NULL;
    TRY(comparison_create(&request, &comparison));
    return conclude(&options, comparison, exit_status);
}

int diff_command(int argc, char **argv) {
    int exit_status = 0;
    struct error *error = run_diff(argc, argv, &exit_status);
    return error ? message_print_error(error) : exit_status;
}
