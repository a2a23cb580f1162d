/* The files that a run takes to the target: a program with its libraries, and those of --upload.
 *
 * Only their names and versions go at first. A file is read, and a program stripped, when the agent asks for it. */
#pragma once

#include "host/capture/agent_channel.h"
#include "host/recording/module_list.h"
#include "host/recording/writer.h"

struct uploads;

struct uploads *uploads_create(void);
void uploads_destroy(struct uploads *uploads);
DEFINE_AUTO(uploads)

/* A file, or a folder with all that is in it, under its last name. */
MUST_USE struct error *uploads_add_path(struct uploads *uploads, const char *path);

/* Gives the program's name in the workspace, which lasts as long as `uploads`. `sysroot` may be NULL. */
MUST_USE struct error *uploads_add_program(struct uploads *uploads, const char *path, const char *sysroot,
                                           const char **name);

/* If `argument` is a path of --upload as it was typed, or one inside such a folder: its name in the workspace, which
 * the caller frees. Else NULL. */
char *uploads_name_of(const struct uploads *uploads, const char *argument);

/* Fills in the list of a Workspace, which borrows it. Returns false if it is empty. */
bool uploads_describe(const struct uploads *uploads, Hp__Workspace *workspace);

/* Takes the agent's answer, and notes where the host's originals are, in the recording and in `modules`. */
MUST_USE struct error *uploads_begin(struct uploads *uploads, const Hp__Prepared *prepared,
                                     struct recording_writer *writer, struct module_list *modules);

/* Queues as much as keeps the link busy. */
MUST_USE struct error *uploads_pump(struct uploads *uploads, struct agent_channel *channel);

void uploads_progress(const struct uploads *uploads, uint64_t *done_bytes, uint64_t *total_bytes);
