/* Tells the user, on stderr, how far a run has come. */
#pragma once

#include "host/capture/capture.h"
#include "host/cli/progress.h"

struct run_display {
    const struct capture_request *request;
    struct progress progress;
    bool said_waiting;
    bool said_recording;
};

/* Has the request's link report to it. */
void run_display_init(struct run_display *display, struct capture_request *request);

void run_display_status(struct run_display *display, const struct capture_status *status);
