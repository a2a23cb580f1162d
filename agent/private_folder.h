/* Tells whether a folder is safe to keep files in that a run relies on, even a run as root. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Root, the agent's user, and under sudo the user who asked, from whom the agent itself comes. */
bool private_folder_trusts(uid_t owner);

/* The folder's path without links, malloc'ed. NULL if it is missing, or if another user can change what is in it or
 * where that path leads. */
char *private_folder_resolve(const char *folder);
