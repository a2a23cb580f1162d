/* The files that a run brings back: modules that the host lacks, into the cache, and those of --download.
 *
 * The target chooses the names inside a downloaded folder, and nothing else about where bytes go. */
#pragma once

#include "host/capture/agent_channel.h"
#include "host/object/module_store.h"
#include "host/recording/module_list.h"

struct fetches;

/* Borrows `store`. */
struct fetches *fetches_create(struct module_store *store);
void fetches_destroy(struct fetches *fetches);
DEFINE_AUTO(fetches)

/* Keeps the module in the cache, from the host's files or else by asking for it. `module` must outlive `fetches`. */
MUST_USE struct error *fetches_need_module(struct fetches *fetches, struct agent_channel *channel,
                                           const struct listed_module *module);

/* The name that a download gets in the current folder, which the caller frees; NULL if the path has no last name. */
char *fetches_download_name(const char *target_path);

/* Whether a download from this machine, by a program that ran in `cwd` (NULL for here), would replace itself. */
bool fetches_is_in_place(const char *local_path, const char *cwd);

void fetches_download(struct fetches *fetches, struct agent_channel *channel, const char *target_path);

/* Takes the agent's messages about files, and ignores others. Fails only if the agent breaks the protocol. When a
 * request ends badly, sets `*problem`, and `*is_download` to say which kind it was. */
MUST_USE struct error *fetches_receive(struct fetches *fetches, const Hp__ToHost *message, struct error **problem,
                                       bool *is_download);

/* Drops what has not arrived, with any half-written file. Returns an error that says so, if there was any. */
MUST_USE struct error *fetches_abandon(struct fetches *fetches);

bool fetches_are_done(const struct fetches *fetches);
uint64_t fetches_received_bytes(const struct fetches *fetches);
