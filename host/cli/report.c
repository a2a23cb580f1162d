#include "host/cli/report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "host/analysis/summary.h"
#include "host/cli/progress.h"
#include "host/cli/report_options.h"
#include "host/recording/reader.h"
#include "host/recording/replacement.h"
#include "host/render/terminal.h"
#include "host/render/text_summary.h"
#include "host/replay/replay.h"
#include "host/report/quantity.h"

static void show_progress(void *progress, double fraction) {
    progress_show(progress, "Analysing: %.0f%%", fraction * 100);
}

static struct error *load_profile(const struct report_options *options, struct profile **profile) {
    struct progress progress = {0};
    struct replay_options replay = {
        .sysroot = options->sysroot,
        .symbols = (const char *const *)options->symbols,
        .on_progress = show_progress,
        .context = &progress,
    };
    struct error *error = replay_recording(options->recording_path, &replay, profile);
    progress_clear(&progress);
    return error;
}

static void append_argument(GString *command, const char *option, const char *value) {
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@=";
    g_autofree char *quoted = value[strspn(value, plain)] ? g_shell_quote(value) : g_strdup(value);
    g_string_append_printf(command, " %s%s", option, quoted);
}

static void append_arguments(GString *command, const char *option, char *const *values) {
    for (; values && *values; values++)
        append_argument(command, option, *values);
}

/* The command that selects the same samples again. */
static char *repeat_command(const struct report_options *options) {
    GString *command = g_string_new("hostprof report");
    append_argument(command, options->recording_path[0] == '-' ? "./" : "", options->recording_path);
    if (options->sysroot)
        append_argument(command, "--sysroot=", options->sysroot);
    append_arguments(command, "--symbols=", options->symbols);
    if (options->event)
        append_argument(command, "--event=", options->event);
    append_arguments(command, "--process=", options->processes);
    append_arguments(command, "--thread=", options->threads);
    append_arguments(command, "--module=", options->modules);
    append_arguments(command, "--function=", options->functions);
    if (options->time)
        append_argument(command, "--time=", options->time);
    if (options->filters.hides_inlined)
        g_string_append(command, " --no-inline");
    return g_string_free(command, FALSE);
}

static bool is_text_summary(const struct report_options *options) {
    return options->view == &views[0] && options->format->is_for_people;
}

static struct error *write_report(const struct report_options *options, const struct selection *selection, FILE *out) {
    if (is_text_summary(options)) {
        AUTO(summary) summary = summary_compute(selection);
        struct text_style style = text_style_for(out);
        g_autofree char *command = repeat_command(options);
        g_autofree char *text = text_summary(summary, &style, command);
        fputs(text, out);
    } else {
        view_write(options->view, selection, options->pruning, options->format->open(out));
    }
    /* A reader that has seen enough, such as `head`, is no failure. */
    if ((fflush(out) != 0 || ferror(out)) && errno != EPIPE)
        return error_from_errno(errno, "cannot write the report");
    return NULL;
}

static struct error *write_file(const struct report_options *options, const struct selection *selection,
                                struct replacement *replacement) {
    AUTO_CLOSE int fd = fcntl(replacement_fd(replacement), F_DUPFD_CLOEXEC, 0);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return error_from_errno(errno, "cannot write the report");
    fd_steal(&fd);
    struct error *error = write_report(options, selection, out);
    fclose(out);
    TRY(error_wrap(error, "%s", options->output_path));
    return replacement_commit(replacement);
}

/* When recording, -o names the recording, so `hostprof report -o app.hostprof` is an easy slip. */
static struct error *refuse_recording_as_output(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    AUTO(recording_reader) reader = NULL;
    error_destroy(recording_reader_open(path, &reader));
    if (!reader && !g_str_has_suffix(path, ".hostprof"))
        return NULL;
    return error_advise(error_new("the report would overwrite the recording '%s'", path),
                        "-o names the report's own file; name the recording to read without it");
}

/* The summary says these itself. Other views have no place for them that a script would not trip over. */
static void warn_of_gaps(const struct selection *selection) {
    const struct profile_run *run = &selection->profile->run;
    if (run->incomplete) {
        g_autofree char *reason = terminal_safe(run->incomplete);
        fprintf(stderr, "hostprof: warning: the recording is incomplete: %s\n", reason);
    }
    if (selection->filter_text && !selection->total.samples) {
        g_autofree char *filters = terminal_safe(selection->filter_text);
        fprintf(stderr, "hostprof: warning: no sample matches the filters (%s); the run has %s in %s\n", filters,
                quantity_count(selection->unfiltered.samples).text,
                quantity_seconds(seconds_from_ns(run->elapsed_ns)).text);
    }
}

/* Writes to `out` unless the options name a file. */
static struct error *run_report(const struct report_options *options, FILE *out) {
    AUTO(replacement) replacement = NULL;
    if (options->output_path)
        TRY(refuse_recording_as_output(options->output_path));

    AUTO(profile) profile = NULL;
    TRY(load_profile(options, &profile));
    AUTO(selection) selection = NULL;
    TRY(selection_create(profile, &options->filters, &selection));
    if (options->output_path)
        TRY(replacement_begin(options->output_path, &replacement));
    TRY(replacement ? write_file(options, selection, replacement) : write_report(options, selection, out));
    if (options->view != &views[0])
        warn_of_gaps(selection);
    return NULL;
}

struct error *report_command(int argc, char **argv) {
    AUTO(report_options) options = NULL;
    TRY(report_options_parse(argc, argv, &options));
    return options ? run_report(options, stdout) : NULL;
}

struct error *report_print_summary(const char *recording_path, FILE *out) {
    struct report_options options = {
        .recording_path = (char *)recording_path, .view = &views[0], .format = &formats[0]};
    return run_report(&options, out);
}
