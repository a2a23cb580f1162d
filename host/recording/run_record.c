#include "host/recording/run_record.h"

#include <sys/stat.h>

#include "host/recording/frame_file.h"

struct error *run_record_read(const char *path, Hp__Run **run) {
    *run = NULL;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return NULL;
    AUTO(frame_file) file = NULL;
    TRY(frame_file_open(path, &file));
    struct frame frame;
    bool found = false;
    do
        error_destroy(frame_file_next(file, &frame, &found));
    while (found && frame.kind == FRAME_PACKED_FILE);

    Hp__HostRecord *record =
        found && frame.kind == FRAME_HOST_RECORD ? hp__host_record__unpack(NULL, frame.size, frame.payload) : NULL;
    if (record && record->body_case == HP__HOST_RECORD__BODY_RUN)
        *run = STEAL(record->run);
    if (record)
        hp__host_record__free_unpacked(record, NULL);
    return NULL;
}
