#include "host/object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

struct error *debuginfod_download(const struct elf_identity *build_id, enum debuginfod_file file, char **path) {
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_new("not asked, since DEBUGINFOD_URLS is not set");
    /* Linking the client would load curl and its two dozen libraries at every start of hostprof. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return error_new("not asked, since libdebuginfod.so.1 is not installed (on Debian: libdebuginfod1)");
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    int (*find)(void *, const unsigned char *, int, char **) =
        dlsym(library, file == DEBUGINFOD_DEBUG_FILE ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
    dlclose(library);
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return error_new("its client cannot start");
    int fd = find(client, build_id->bytes, build_id->size, path);
    end(client);
    if (fd < 0)
        return error_new("%s", fd == -ENOENT ? "not found" : g_strerror(-fd));
    close(fd);
    return NULL;
}
