#include "host/cli/report_files.h"

#include <errno.h>
#include <fcntl.h>

#include "host/cli/progress.h"
#include "host/recording/reader.h"
#include "host/recording/replacement.h"
#include "host/replay/replay.h"

static void show_progress(void *progress, double fraction) {
    progress_show(progress, "Analysing: %.0f%%", fraction * 100);
}

struct error *report_files_load(const char *recording_path, const struct settings *settings, struct profile **profile) {
    struct progress progress = {0};
    struct replay_options replay = {
        .sysroot = settings->sysroot,
        .symbols = (const char *const *)settings->symbols,
        .on_progress = show_progress,
        .context = &progress,
    };
    struct error *error = replay_recording(recording_path, &replay, profile);
    progress_clear(&progress);
    return error;
}

/* When recording, -o names the recording, so `hostprof report -o app.hostprof` is an easy slip. */
struct error *report_files_check_output(const char *output_path) {
    if (!output_path || !g_file_test(output_path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    AUTO(recording_reader) reader = NULL;
    error_destroy(recording_reader_open(output_path, &reader));
    if (!reader && !g_str_has_suffix(output_path, ".hostprof"))
        return NULL;
    return error_advise(error_new("the report would overwrite the recording '%s'", output_path),
                        "-o names the report's own file; name the recording to read without it");
}

static struct error *write_stream(FILE *out, report_writer *write, const void *context) {
    TRY(write(context, out));
    /* A reader that has seen enough, such as `head`, is no failure. */
    if ((fflush(out) != 0 || ferror(out)) && errno != EPIPE)
        return error_from_errno(errno, "cannot write the report");
    return NULL;
}

struct error *report_files_write(const char *output_path, FILE *out, report_writer *write, const void *context) {
    if (!output_path)
        return write_stream(out, write, context);
    AUTO(replacement) replacement = NULL;
    TRY(replacement_begin(output_path, &replacement));
    AUTO_CLOSE int fd = fcntl(replacement_fd(replacement), F_DUPFD_CLOEXEC, 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        return error_from_errno(errno, "cannot write the report");
    fd_steal(&fd);
    struct error *error = write_stream(file, write, context);
    fclose(file);
    TRY(error_wrap(error, "%s", output_path));
    return replacement_commit(replacement);
}
