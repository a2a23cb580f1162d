/* The command line of `hostprof report`, checked and with its defaults filled in. */
#pragma once

#include "common/error.h"
#include "common/memory.h"
#include "host/analysis/views.h"
#include "host/render/formats.h"

struct report_options {
    char *recording_path;
    char *output_path; /* NULL for stdout */
    const struct view *view;
    const struct format *format;
    struct pruning pruning;
    struct filters filters; /* borrows the names below */
    char *event;
    char *time;
    char **processes;
    char **threads;
    char **modules;
    char **functions;
    char *sysroot;
    char **symbols;
};

/* Leaves `*options` NULL if it printed the help. */
MUST_USE struct error *report_options_parse(int argc, char **argv, struct report_options **options);
void report_options_destroy(struct report_options *options);
DEFINE_AUTO(report_options)
