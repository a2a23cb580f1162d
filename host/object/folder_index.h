/* The ELF files anywhere under the folders that the user named, by identity and by name.
 *
 * The folders are read on the first question. Several threads may ask at once. */
#pragma once

#include <glib.h>

#include "common/elf_identity.h"
#include "common/memory.h"

enum {
    FOLDER_INDEX_MAX_ENTRIES = 200000
};

struct folder_index;

/* Borrows the NULL-terminated `paths`, and ignores those that are not folders. */
struct folder_index *folder_index_create(char *const *paths);
void folder_index_destroy(struct folder_index *index);

/* These return an array of paths that belongs to the index, or NULL if there are none. */
const GPtrArray *folder_index_by_identity(struct folder_index *index, const struct elf_identity *identity);
const GPtrArray *folder_index_by_name(struct folder_index *index, const char *name);

/* False if there were more entries than the limit. */
bool folder_index_is_complete(struct folder_index *index);
