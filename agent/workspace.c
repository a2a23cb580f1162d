#include "agent/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/library_search.h"
#include "common/io.h"

enum {
    MAX_CONCURRENT_RUNS = 256
};

/* Inside a workspace, beside the folders of files and libraries. */
#define LIST_FILE "uploaded"
#define PARTIAL_FILE "partial"

struct workspace {
    Hp__Workspace *request;
    int folder_fd; /* locked */
    char *files_folder;
    char *library_folder;
    bool has_libraries;
    char **stamps; /* per upload; NULL for one that is not here */
    uint32_t *wanted;
    size_t wanted_count;
    size_t received_count;
    int partial_fd;
};

void workspace_destroy(struct workspace *workspace) {
    if (workspace->partial_fd >= 0)
        unlinkat(workspace->folder_fd, PARTIAL_FILE, 0);
    fd_close(&workspace->partial_fd);
    fd_close(&workspace->folder_fd);
    for (size_t i = 0; i < workspace->request->n_uploads; i++)
        free(workspace->stamps[i]);
    free(workspace->stamps);
    free(workspace->wanted);
    free(workspace->files_folder);
    free(workspace->library_folder);
    free(workspace);
}

static struct error *make_folder(const char *path) {
    return mkdir(path, 0700) == 0 || errno == EEXIST ? NULL
                                                     : error_from_errno(errno, "cannot create %s on the target", path);
}

static struct error *claim_folder(struct workspace *workspace) {
    /* The kernel reports mappings by their real path. */
    AUTO_FREE char *parent = realpath(workspace->request->parent, NULL);
    if (!parent)
        return error_from_errno(errno, "cannot use %s on the target", workspace->request->parent);
    /* Named by user, since what a run under sudo leaves is of no use to one without. */
    AUTO_FREE char *programs = memory_printf("%s/programs-%u", parent, (unsigned)geteuid());
    TRY(make_folder(programs));

    for (int run = 1; run <= MAX_CONCURRENT_RUNS; run++) {
        AUTO_FREE char *folder = memory_printf("%s/%s-%d", programs, workspace->request->name, run);
        TRY(make_folder(folder));
        AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            return error_from_errno(errno, "cannot open %s on the target", folder);
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            continue;
        workspace->folder_fd = fd_steal(&fd);
        workspace->files_folder = memory_printf("%s/files", folder);
        workspace->library_folder = memory_printf("%s/lib", folder);
        TRY(make_folder(workspace->files_folder));
        return make_folder(workspace->library_folder);
    }
    return error_new("%d runs of this program are under way on the target already", MAX_CONCURRENT_RUNS);
}

static char *path_of(const struct workspace *workspace, const Hp__Upload *upload) {
    return memory_printf("%s/%s", upload->is_library ? workspace->library_folder : workspace->files_folder,
                         upload->name);
}

/* Text that changes whenever the file does; NULL if it is not there. */
static char *read_stamp(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return NULL;
    return memory_printf("%" PRIu64 " %" PRId64 " %" PRId64 ".%ld", (uint64_t)status.st_ino, (int64_t)status.st_size,
                         (int64_t)status.st_ctim.tv_sec, (long)status.st_ctim.tv_nsec);
}

/* What the previous run uploaded, or NULL. */
static Hp__Workspace *read_list(const struct workspace *workspace) {
    AUTO_CLOSE int fd = openat(workspace->folder_fd, LIST_FILE, O_RDONLY | O_CLOEXEC);
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, FRAME_MAX_PAYLOAD_BYTES, 1);
    ssize_t size = fd < 0 ? -1 : read(fd, bytes, FRAME_MAX_PAYLOAD_BYTES);
    return size < 0 ? NULL : hp__workspace__unpack(NULL, (size_t)size, bytes);
}

static struct error *write_list(struct workspace *workspace) {
    Hp__Workspace *list = workspace->request;
    for (size_t i = 0; i < list->n_uploads; i++)
        list->uploads[i]->stamp = workspace->stamps[i];
    AUTO_FREE uint8_t *bytes = memory_zeroed(hp__workspace__get_packed_size(list), 1);
    size_t size = hp__workspace__pack(list, bytes);
    for (size_t i = 0; i < list->n_uploads; i++)
        list->uploads[i]->stamp = NULL;

    AUTO_CLOSE int fd = openat(workspace->folder_fd, LIST_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct error *error = fd < 0 ? error_new("%s", strerror(errno)) : io_write_all(fd, bytes, size);
    return error_wrap(error, "cannot write beside %s on the target", workspace->files_folder);
}

static int compare_uploads(const void *left, const void *right) {
    const Hp__Upload *a = *(Hp__Upload *const *)left;
    const Hp__Upload *b = *(Hp__Upload *const *)right;
    return a->is_library != b->is_library ? a->is_library - b->is_library : strcmp(a->name, b->name);
}

/* Takes over the previous run's copy of an upload if it is still right. */
static char *reuse(const struct workspace *workspace, Hp__Workspace *previous, Hp__Upload *upload) {
    Hp__Upload **match = previous && previous->n_uploads ? bsearch(&upload, previous->uploads, previous->n_uploads,
                                                                   sizeof(Hp__Upload *), compare_uploads)
                                                         : NULL;
    if (!match || (*match)->mode != upload->mode || strcmp((*match)->version, upload->version) != 0)
        return NULL;
    AUTO_FREE char *path = path_of(workspace, upload);
    AUTO_FREE char *stamp = read_stamp(path);
    if (!stamp || strcmp(stamp, (*match)->stamp) != 0)
        return NULL;
    (*match)->mode = 0;
    return STEAL(stamp);
}

/* Removes earlier uploads that this run does not reuse: a stale library would hide the target's own. What a program
 * wrote or changed stays. A folder comes after its contents, and goes if it is empty: a file may take its name. */
static void remove_stale(const struct workspace *workspace, const Hp__Workspace *previous) {
    for (size_t i = previous->n_uploads; i-- > 0;) {
        const Hp__Upload *upload = previous->uploads[i];
        AUTO_FREE char *path = path_of(workspace, upload);
        AUTO_FREE char *stamp = S_ISREG(upload->mode) ? read_stamp(path) : NULL;
        if (stamp && (upload->is_library || strcmp(stamp, upload->stamp) == 0))
            unlink(path);
        else if (S_ISDIR(upload->mode))
            rmdir(path);
    }
}

static void choose_wanted(struct workspace *workspace) {
    Hp__Workspace *previous = read_list(workspace);
    if (previous && previous->n_uploads)
        qsort(previous->uploads, previous->n_uploads, sizeof(Hp__Upload *), compare_uploads);
    for (size_t i = 0; i < workspace->request->n_uploads; i++) {
        Hp__Upload *upload = workspace->request->uploads[i];
        if (S_ISDIR(upload->mode) ||
            (upload->only_if_missing && library_is_installed(upload->name, upload->elf_machine)))
            continue;
        workspace->has_libraries |= upload->is_library;
        workspace->stamps[i] = reuse(workspace, previous, upload);
        if (!workspace->stamps[i])
            workspace->wanted[workspace->wanted_count++] = (uint32_t)i;
    }
    if (previous) {
        remove_stale(workspace, previous);
        hp__workspace__free_unpacked(previous, NULL);
    }
}

struct error *workspace_open(Hp__Workspace *request, struct outbox *outbox, struct workspace **workspace) {
    AUTO(workspace) opened = memory_zeroed(1, sizeof *opened);
    opened->request = request;
    opened->folder_fd = opened->partial_fd = -1;
    opened->stamps = memory_zeroed(request->n_uploads, sizeof *opened->stamps);
    opened->wanted = memory_zeroed(request->n_uploads, sizeof *opened->wanted);
    TRY(claim_folder(opened));
    choose_wanted(opened);
    for (size_t i = 0; i < request->n_uploads; i++) {
        AUTO_FREE char *path = path_of(opened, request->uploads[i]);
        if (S_ISDIR(request->uploads[i]->mode))
            TRY(make_folder(path));
    }

    Hp__Prepared prepared = HP__PREPARED__INIT;
    prepared.files_folder = opened->files_folder;
    prepared.library_folder = opened->library_folder;
    prepared.wanted = opened->wanted;
    prepared.n_wanted = opened->wanted_count;
    control_send(outbox, HP__TO_HOST__BODY_PREPARED, &prepared.base);
    *workspace = STEAL(opened);
    return NULL;
}

static struct error *store_chunk(struct workspace *workspace, uint32_t index, const Hp__FileChunk *chunk) {
    const Hp__Upload *upload = workspace->request->uploads[index];
    if (workspace->partial_fd < 0) {
        unlinkat(workspace->folder_fd, PARTIAL_FILE, 0);
        workspace->partial_fd =
            openat(workspace->folder_fd, PARTIAL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (workspace->partial_fd < 0)
        return error_from_errno(errno, "cannot create it");
    TRY(io_write_all(workspace->partial_fd, chunk->data.data, chunk->data.len));
    if (!chunk->is_last)
        return NULL;

    AUTO_FREE char *path = path_of(workspace, upload);
    if (fchmod(workspace->partial_fd, upload->mode & 0777) < 0 || close(fd_steal(&workspace->partial_fd)) < 0 ||
        renameat(workspace->folder_fd, PARTIAL_FILE, AT_FDCWD, path) < 0)
        return error_from_errno(errno, "cannot put it in place");
    workspace->stamps[index] = read_stamp(path);
    workspace->received_count++;
    return workspace_is_complete(workspace) ? write_list(workspace) : NULL;
}

struct error *workspace_receive(struct workspace *workspace, const Hp__FileChunk *chunk) {
    if (workspace_is_complete(workspace))
        return error_new("the host sent a file that was not asked for");
    uint32_t index = workspace->wanted[workspace->received_count];
    struct error *error = error_wrap(store_chunk(workspace, index, chunk), "cannot upload %s to %s",
                                     workspace->request->uploads[index]->name, workspace->files_folder);
    if (error && (error->errnum == ENOSPC || error->errnum == EDQUOT))
        return error_advise(error, "make room on the target; everything under %s can be deleted between runs",
                            workspace->request->parent);
    return error;
}

bool workspace_is_complete(const struct workspace *workspace) {
    return workspace->received_count == workspace->wanted_count;
}

const char *workspace_files_folder(const struct workspace *workspace) {
    return workspace->files_folder;
}

const char *workspace_library_folder(const struct workspace *workspace) {
    return workspace->has_libraries ? workspace->library_folder : NULL;
}
