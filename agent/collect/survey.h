/* What this target is, and what it can measure. */
#pragma once

#include "agent/outbox.h"
#include "proto/collect.pb-c.h"

/* Sends the Platform record. */
void survey_send_platform(struct outbox *outbox);

/* `finding` lasts for the call only. */
typedef void survey_callback(void *context, const Hp__Finding *finding);

/* Tries each thing that a run may need, for `hostprof check`. Changes no setting of the target. */
void survey_capabilities(survey_callback *callback, void *context);

/* The same on any kernel; see agent/perf/kernel.h. */
struct kernel;
void survey_capabilities_of(const struct kernel *kernel, survey_callback *callback, void *context);
