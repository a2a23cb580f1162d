/* Decides whose program runs, the host's or the target's, and asks the agent to start the run.
 *
 * A relative path with a slash is a host file. Anything else is tried on the target first, and then on the host. */
#pragma once

#include "host/capture/request.h"
#include "host/capture/uploads.h"

struct launch_plan;

/* Checks what can be checked before connecting. Borrows `request` and `uploads`. */
MUST_USE struct error *launch_plan_create(const struct capture_request *request, struct uploads *uploads,
                                          struct launch_plan **plan);
void launch_plan_destroy(struct launch_plan *plan);
DEFINE_AUTO(launch_plan)

MUST_USE struct error *launch_plan_send(const struct launch_plan *plan, struct agent_channel *channel);

/* Whether the program reads hostprof's stdin itself. */
bool launch_plan_lends_input(const struct launch_plan *plan);

/* Comes before launch_plan_send: chooses the counters, and records the choice.
 * Fails with status 126 if the host's program cannot run on that machine. */
MUST_USE struct error *launch_plan_note_platform(struct launch_plan *plan, const Hp__Platform *platform,
                                                 struct recording_writer *writer);

/* The target lacks the program: sends the host's instead, or fails with status 127. */
MUST_USE struct error *launch_plan_fall_back(struct launch_plan *plan, struct agent_channel *channel);

/* What the user should know after that has succeeded. */
MUST_USE struct error *launch_plan_explain_fall_back(const struct launch_plan *plan);
