/* Records what a program marks, for the ITT API and hostprof.h alike. The runtime must be attached.
 *
 * Nothing here waits, except for a resume that the agent has to act on. A span that finds no room is counted instead.
 * Names and domains are offsets from span_name_intern. */
#pragma once

#include "agent/runtime/span_labels.h"

/* For a time: read the clock. */
#define SPAN_NOW UINT64_MAX

/* For the domain of a task that ends: the innermost task, whatever its domain. */
#define SPAN_ANY_DOMAIN UINT32_MAX

void span_begin_task(uint32_t label, uint32_t domain, uint64_t time_ns);
void span_end_task(uint32_t domain, uint64_t time_ns);

/* What tells the open overlapped tasks and frames of one process apart. */
struct span_identity {
    enum shared_span_kind kind;
    uint32_t domain;
    uint64_t id[3];
};

void span_begin_crossing(const struct span_identity *identity, uint32_t label, uint64_t time_ns);
void span_end_crossing(const struct span_identity *identity, uint64_t time_ns);

/* A span that is over already. */
void span_submit(uint32_t label, uint64_t begin_ns, uint64_t end_ns);

void span_name_thread(const char *name);
void span_ignore_thread(void);

/* These act on all of the program's processes, and do not nest. */
void span_pause(void);
void span_resume(void);
void span_detach(void);
