#include "host/cli/report.h"

#include <errno.h>
#include <fcntl.h>

#include "host/analysis/call_graph.h"
#include "host/analysis/summary.h"
#include "host/cli/code_access.h"
#include "host/cli/messages.h"
#include "host/cli/progress.h"
#include "host/cli/report_options.h"
#include "host/export/exports.h"
#include "host/recording/reader.h"
#include "host/recording/replacement.h"
#include "host/render/text_summary.h"
#include "host/replay/replay.h"
#include "host/report/quantity.h"

static void show_progress(void *progress, double fraction) {
    progress_show(progress, "Analysing: %.0f%%", fraction * 100);
}

static struct error *load_profile(const struct report_options *options, struct profile **profile) {
    struct progress progress = {0};
    struct replay_options replay = {
        .sysroot = options->settings.sysroot,
        .symbols = (const char *const *)options->settings.symbols,
        .on_progress = show_progress,
        .context = &progress,
    };
    struct error *error = replay_recording(options->recording_path, &replay, profile);
    progress_clear(&progress);
    return error;
}

static bool is_text_summary(const struct report_options *options) {
    return options->view == &views[0] && options->format->is_for_people;
}

static struct error *write_report(const struct report_options *options, const struct selection *selection, FILE *out) {
    if (is_text_summary(options)) {
        AUTO(summary) summary = summary_compute(selection);
        struct text_style style = text_style_for(out);
        g_autofree char *text = text_summary(summary, &style, options->command);
        fputs(text, out);
    } else if (g_str_equal(options->format->name, "pprof")) {
        export_pprof(selection, out);
    } else {
        view_write(options->view, selection, options->pruning, options->format->open(out));
    }
    /* A reader that has seen enough, such as `head`, is no failure. */
    if ((fflush(out) != 0 || ferror(out)) && errno != EPIPE)
        return error_from_errno(errno, "cannot write the report");
    return NULL;
}

static struct error *write_file(const struct report_options *options, const struct selection *selection) {
    AUTO(replacement) replacement = NULL;
    TRY(replacement_begin(options->output_path, &replacement));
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
    if (run->incomplete)
        message_print("warning: the recording is incomplete: %s", run->incomplete);
    if (selection->filter_text && !selection->total.samples && !profile_has_calls(selection->profile))
        message_print("warning: no sample matches the filters (%s); the run has %s samples in %s",
                      selection->filter_text, quantity_count(selection->unfiltered.samples).text,
                      quantity_seconds(seconds_from_ns(run->elapsed_ns)).text);
}

/* Writes to `out` unless the options name a file. */
static struct error *run_report(const struct report_options *options, FILE *out) {
    if (options->output_path)
        TRY(refuse_recording_as_output(options->output_path));

    AUTO(profile) profile = NULL;
    TRY(load_profile(options, &profile));
    AUTO(selection) selection = NULL;
    TRY(selection_create(profile, &options->filters, &selection));
    TRY(view_check(options->view, selection));
    AUTO(code_access) code = NULL;
    if (view_shows_code(options->view)) {
        TRY(code_access_open(options->recording_path, &options->settings, profile, false, &code));
        selection->code = code->reader;
    }
    TRY(options->output_path ? write_file(options, selection) : write_report(options, selection, out));
    if (options->view != &views[0])
        warn_of_gaps(selection);
    /* Text has these as notes. */
    for (unsigned i = 0; code && !options->format->is_for_people && i < code->reader->shown_problems->len; i++)
        message_print("warning: %s", (const char *)code->reader->shown_problems->pdata[i]);
    return NULL;
}

struct error *report_command(int argc, char **argv) {
    AUTO(report_options) options = NULL;
    TRY(report_options_parse(argc, argv, &options));
    return options ? run_report(options, stdout) : NULL;
}

struct error *report_print_summary(const char *recording_path, FILE *out) {
    AUTO(report_options) options = report_options_default(recording_path);
    return run_report(options, out);
}
