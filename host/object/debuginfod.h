/* Downloads from the debuginfod servers that the user named in DEBUGINFOD_URLS, into that library's own cache. */
#pragma once

#include "common/elf_identity.h"

enum debuginfod_file {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_EXECUTABLE,
};

/* Without DEBUGINFOD_URLS this fails at once, and touches no network. The path is released with free(). */
MUST_USE struct error *debuginfod_download(const struct elf_identity *build_id, enum debuginfod_file file, char **path);
