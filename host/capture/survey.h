/* Asks a target what it can measure. */
#pragma once

#include "host/transport/agent_link.h"
#include "proto/collect.pb-c.h"

/* The finding is untrusted, and lasts for the call only. */
typedef void finding_callback(void *context, const Hp__Finding *finding);

MUST_USE struct error *survey_target(const struct link_options *link, finding_callback *callback, void *context);
