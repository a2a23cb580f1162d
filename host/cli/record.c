#include "host/cli/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "host/capture/capture.h"
#include "host/cli/interrupts.h"
#include "host/cli/messages.h"
#include "host/cli/progress.h"
#include "host/cli/record_options.h"
#include "host/cli/report.h"

static const char overview[] =
    "Profiles a program on this machine or over SSH, prints a summary and writes an HTML report.\n"
    "\n"
    "  hostprof --target=HOST ./app     upload ./app, run it there and profile it\n"
    "  hostprof record ...              the same, with only the recording\n"
    "  hostprof report [FILE]           other views of a recording\n"
    "  hostprof diff BEFORE AFTER       what changed between two recordings\n"
    "  hostprof pack FILE -o OUT        a recording that needs no other file\n"
    "  hostprof check --target=HOST     what a target can measure\n"
    "  hostprof events --target=HOST    its events, and which of them open\n"
    "  hostprof clean --target=HOST     remove what hostprof left there\n"
    "  hostprof --version\n"
    "\n"
    "Each subcommand has its own --help.";

struct display {
    const struct capture_request *request;
    struct progress progress;
    bool summary_follows;
    bool said_waiting;
    bool said_recording;
};

static void show_transfer(struct progress *progress, const char *what, uint64_t done_bytes, uint64_t total_bytes) {
    g_autofree char *done = g_format_size(done_bytes);
    g_autofree char *total = g_format_size(total_bytes);
    progress_show(progress, "Uploading %s: %s of %s", what, done, total);
}

static void on_agent_upload(void *context, uint64_t done_bytes, uint64_t total_bytes) {
    struct display *display = context;
    show_transfer(&display->progress, "the agent", done_bytes, total_bytes);
    if (done_bytes == total_bytes) /* sudo may ask for a password next */
        progress_clear(&display->progress);
}

static int on_connected(G_GNUC_UNUSED void *context) {
    return interrupts_catch();
}

/* With no program of its own, a run shows no sign of life unless it says so, also where there is no terminal. */
static void announce(struct display *display, enum capture_phase phase) {
    const struct capture_request *request = display->request;
    if (phase == CAPTURE_WAITING && !display->said_waiting) {
        display->said_waiting = true;
        progress_clear(&display->progress);
        message_print("waiting for a process named %s to start", request->start.process_name);
    }
    if (phase == CAPTURE_RECORDING && !request->command && !display->said_recording) {
        display->said_recording = true;
        progress_clear(&display->progress);
        message_print("recording; Ctrl-C stops it and leaves the target running");
    }
}

static void on_status(void *context, const struct capture_status *status) {
    struct display *display = context;
    struct progress *progress = &display->progress;
    announce(display, status->phase);
    if (!status->terminal_is_free) {
        progress_clear(progress);
        return;
    }
    g_autofree char *done = g_format_size(status->done_bytes);
    g_autofree char *lost = status->lost_samples ? g_strdup_printf(" (%" PRIu64 " lost)", status->lost_samples) : NULL;
    switch (status->phase) {
    case CAPTURE_UPLOADING:
        show_transfer(progress, "files", status->done_bytes, status->total_bytes);
        break;
    case CAPTURE_RECORDING:
        progress_show(progress, "Recording: %.0f s, %" PRIu64 " samples%s, %s. Ctrl-C stops.",
                      (double)status->elapsed_ns / (double)NS_PER_S, status->samples, lost ? lost : "", done);
        break;
    case CAPTURE_STOPPING:
        progress_show(progress, "Stopping. Ctrl-C again quits without the report.");
        break;
    case CAPTURE_FETCHING:
        progress_show(progress, "Fetching files from the target: %s", done);
        break;
    case CAPTURE_STARTING:
        progress_show(progress, "Starting");
        break;
    case CAPTURE_WAITING:
        break;
    }
}

static void on_notice(void *context, const char *message, const char *remedy) {
    struct display *display = context;
    if (display->summary_follows)
        return;
    progress_clear(&display->progress);
    message_print_with_remedy(message, remedy);
}

static struct error *show_result(const struct capture_result *result, const struct record_options *options,
                                 bool summarize) {
    if (summarize && g_file_test(result->recording_path, G_FILE_TEST_IS_REGULAR))
        return report_after_run(result->recording_path, record_options_page(options), record_options_settings(options),
                                stderr);
    g_autofree char *size = g_format_size(result->recording_bytes);
    message_print("recorded %" PRIu64 " samples in %s (%s)", result->samples, result->recording_path, size);
    return NULL;
}

static int run(const char *command, const char *summary, bool summarize, int argc, char **argv) {
    AUTO(record_options) options = NULL;
    struct error *error = record_options_parse(command, summary, argc, argv, &options);
    if (!options)
        return message_print_error(error);

    struct capture_request request = record_options_request(options);
    struct display display = {.request = &request, .summary_follows = summarize};
    request.link.on_upload = on_agent_upload;
    request.link.context = &display;
    struct capture_result result;
    error = capture_run(&request, &(struct capture_observer){on_connected, on_status, on_notice, &display}, &result);
    interrupts_release();
    progress_clear(&display.progress);

    /* A run that failed midway still has a recording to show. The failure comes last, where it is seen. */
    int report_status = result.recording_path ? message_print_error(show_result(&result, options, summarize)) : 0;
    g_free(result.recording_path);
    if (error)
        return message_print_error(error);
    return report_status ? report_status : result.exit_status;
}

int profile_command(int argc, char **argv) {
    return run("hostprof", overview, true, argc, argv);
}

int record_command(int argc, char **argv) {
    return run("hostprof record", "Records a profile, for `hostprof report` to show.", false, argc, argv);
}
