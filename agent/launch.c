#include "agent/launch.h"

#include <errno.h>
#include <string.h>

void launch_set_environment(const Hp__Launch *launch) {
    for (size_t i = 0; i < launch->n_environment; i++) {
        AUTO_FREE char *name = memory_printf("%s", launch->environment[i]);
        char *equals = strchr(name, '=');
        if (equals) {
            *equals = '\0';
            setenv(name, equals + 1, 1);
        }
    }
}

char *launch_expand_home(const char *path) {
    const char *home = getenv("HOME");
    bool is_in_home = home && path[0] == '~' && (path[1] == '/' || !path[1]);
    return memory_printf("%s%s", is_in_home ? home : "", path + is_in_home);
}

static void announce_workspace(const struct workspace *workspace) {
    setenv("HOSTPROF_FILES", workspace_files_folder(workspace), 1);
    const char *libraries = workspace_library_folder(workspace);
    if (libraries) {
        const char *others = getenv("LD_LIBRARY_PATH");
        AUTO_FREE char *list = others && *others ? memory_printf("%s:%s", libraries, others) : NULL;
        setenv("LD_LIBRARY_PATH", list ? list : libraries, 1);
    }
}

static struct error *enter_folder(const char *folder) {
    if (chdir(folder) < 0)
        return error_advise(error_from_errno(errno, "cannot enter %s on the target", folder),
                            "give --cwd a folder that exists there");
    AUTO_FREE char *absolute = getcwd(NULL, 0);
    if (absolute)
        setenv("PWD", absolute, 1);
    return NULL;
}

static void free_arguments(char ***argv) {
    for (char **argument = *argv; *argument; argument++)
        free(*argument);
    free(*argv);
}

static void close_stdio(int (*fds)[PROGRAM_IO_FDS]) {
    for (int fd = 0; fd < PROGRAM_IO_FDS; fd++)
        fd_close(&(*fds)[fd]);
}

struct error *launch_fork(const Hp__Launch *launch, const struct workspace *workspace, struct program_io *io,
                          struct program *program) {
    const char *files_folder = workspace ? workspace_files_folder(workspace) : ".";
    if (workspace)
        announce_workspace(workspace);
    if (launch->is_uploaded)
        TRY(enter_folder(files_folder));
    AUTO_FREE char *cwd = launch_expand_home(launch->cwd);
    if (*cwd)
        TRY(enter_folder(cwd));

    AUTO_FREE char *path =
        launch->is_uploaded ? memory_printf("%s/%s", files_folder, launch->program) : program_find(launch->program);
    CLEANUP(free_arguments) char **argv = memory_zeroed(launch->n_arguments + 1, sizeof *argv);
    for (size_t i = 0; i < launch->n_arguments; i++) {
        const Hp__Argument *argument = launch->arguments[i];
        argv[i] = argument->in_workspace ? memory_printf("%s/%s", files_folder, argument->text)
                                         : memory_printf("%s", argument->text);
    }
    CLEANUP(close_stdio) int stdio_fds[PROGRAM_IO_FDS] = {-1, -1, -1};
    TRY(program_io_open(io, launch, stdio_fds));
    return program_fork(program, path ? path : launch->program, argv, stdio_fds);
}
