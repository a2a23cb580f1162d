/* Asks a target which events it knows, and which of them open. */
#pragma once

#include "host/capture/counter_request.h"
#include "host/transport/agent_link.h"

/* `event` is untrusted, and lasts for the call only. */
typedef void surveyed_event_callback(void *context, const Hp__ListedEvent *event);

MUST_USE struct error *event_survey_run(const struct link_options *link, const struct metric_options *metrics,
                                        surveyed_event_callback *callback, void *context);
