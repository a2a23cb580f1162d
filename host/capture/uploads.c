#include "host/capture/uploads.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/glib_error.h"
#include "host/capture/host_records.h"
#include "host/object/program_files.h"

enum {
    /* The list has to fit in one frame, with room for the agent's stamps in its own copy. */
    MAX_LIST_BYTES = 3 << 20,
    LIST_BYTES_PER_FILE = 120,
    MAX_FOLDER_DEPTH = 32,
    QUEUE_BYTES = 256 << 10,
};

struct upload {
    Hp__Upload message; /* first, so that an array of uploads is one of messages */
    char *host_path;
    uint64_t size_bytes;
    bool strip;
    GBytes *content; /* once read */
};

struct uploads {
    GPtrArray *files;
    GHashTable *top_names; /* to their uploads */
    GHashTable *typed;     /* paths of --upload, to their names */
    size_t list_bytes;

    GQueue wanted;
    size_t sent_of_first;
    uint64_t done_bytes;
    uint64_t total_bytes;
};

static void upload_free(void *pointer) {
    struct upload *upload = pointer;
    g_free(upload->message.name);
    g_free(upload->message.version);
    g_free(upload->host_path);
    g_bytes_unref(upload->content);
    g_free(upload);
}

struct uploads *uploads_create(void) {
    struct uploads *uploads = g_new0(struct uploads, 1);
    uploads->files = g_ptr_array_new_with_free_func(upload_free);
    uploads->top_names = g_hash_table_new(g_str_hash, g_str_equal);
    uploads->typed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return uploads;
}

void uploads_destroy(struct uploads *uploads) {
    g_queue_clear(&uploads->wanted);
    g_hash_table_unref(uploads->top_names);
    g_hash_table_unref(uploads->typed);
    g_ptr_array_unref(uploads->files);
    g_free(uploads);
}

static struct upload *last_added(const struct uploads *uploads) {
    return g_ptr_array_index(uploads->files, uploads->files->len - 1);
}

static struct error *add_entry(struct uploads *uploads, const char *path, const char *name) {
    struct stat status;
    if (stat(path, &status) < 0 || access(path, R_OK) < 0)
        return error_advise(error_from_errno(errno, "cannot upload %s", path), "name a file or folder on this machine");
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_advise(error_new("cannot upload %s: it is neither a file nor a folder", path),
                            "save its content to a file, or give it to the program as stdin");
    uploads->list_bytes += LIST_BYTES_PER_FILE + strlen(name);
    if (uploads->list_bytes > MAX_LIST_BYTES)
        return error_advise(
            error_new("there are too many files to upload: the list is full at %u", uploads->files->len),
            "upload an archive, and unpack it on the target");

    struct upload *upload = g_new0(struct upload, 1);
    hp__upload__init(&upload->message);
    upload->message.name = g_strdup(name);
    upload->message.mode = (status.st_mode & (S_IFMT | 0777)) | S_IRUSR;
    /* No tool can set a file's change time back, so this tells a changed file without reading it. */
    upload->message.version =
        g_strdup_printf("%" PRIx64 " %" PRIx64 " %" PRIx64 ".%lx", (uint64_t)status.st_ino, (uint64_t)status.st_size,
                        (uint64_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    g_autofree char *here = g_path_is_absolute(path) ? NULL : g_get_current_dir();
    upload->host_path = here ? g_build_filename(here, path, NULL) : g_strdup(path);
    upload->size_bytes = (uint64_t)status.st_size;
    g_ptr_array_add(uploads->files, upload);
    return NULL;
}

/* Adds what is in the folders from index `first` on, level by level. */
static struct error *add_contents(struct uploads *uploads, unsigned first) {
    unsigned depth = 0;
    for (unsigned i = first, level_end = uploads->files->len; i < uploads->files->len; i++) {
        const struct upload *parent = g_ptr_array_index(uploads->files, i);
        if (i == level_end) {
            level_end = uploads->files->len;
            if (++depth > MAX_FOLDER_DEPTH)
                return error_advise(
                    error_new("cannot upload %s: it is over %d folders deep", parent->host_path, MAX_FOLDER_DEPTH),
                    "look for a symbolic link that leads in a circle");
        }
        if (!S_ISDIR(parent->message.mode))
            continue;
        g_autoptr(GError) failure = NULL;
        g_autoptr(GDir) folder = g_dir_open(parent->host_path, 0, &failure);
        if (!folder)
            return error_from_glib(failure);
        for (const char *entry; (entry = g_dir_read_name(folder));) {
            g_autofree char *path = g_build_filename(parent->host_path, entry, NULL);
            g_autofree char *name = g_build_filename(parent->message.name, entry, NULL);
            TRY(add_entry(uploads, path, name));
        }
    }
    return NULL;
}

/* Adds something under its last name, unless it is there already. */
static struct error *add_top(struct uploads *uploads, const char *path, struct upload **upload) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *name = g_path_get_basename(absolute);
    *upload = g_hash_table_lookup(uploads->top_names, name);
    if (*upload) {
        g_autofree char *other = g_canonicalize_filename((*upload)->host_path, NULL);
        return strcmp(other, absolute) == 0
                   ? NULL
                   : error_advise(error_new("%s and %s would both be %s on the target", other, absolute, name),
                                  "rename one, or upload a folder that holds both");
    }
    TRY(add_entry(uploads, path, name));
    *upload = last_added(uploads);
    g_hash_table_insert(uploads->top_names, (*upload)->message.name, *upload);
    return add_contents(uploads, uploads->files->len - 1);
}

static const char *without_leading_dots(const char *path) {
    while (g_str_has_prefix(path, "./") && path[2] && path[2] != '/')
        path += 2;
    return path;
}

struct error *uploads_add_path(struct uploads *uploads, const char *path) {
    struct upload *upload = NULL;
    TRY(add_top(uploads, path, &upload));
    char *typed = g_strdup(without_leading_dots(path));
    while (g_str_has_suffix(typed, "/"))
        typed[strlen(typed) - 1] = '\0';
    g_hash_table_insert(uploads->typed, typed, upload->message.name);
    return NULL;
}

struct error *uploads_add_program(struct uploads *uploads, const char *path, const char *sysroot, const char **name) {
    struct upload *upload = NULL;
    TRY(add_top(uploads, path, &upload));
    upload->strip = true;
    *name = upload->message.name;

    struct program_kind kind;
    TRY(program_kind_read(path, &kind));
    if (!kind.is_elf)
        return NULL;
    g_autoptr(GPtrArray) libraries = NULL;
    TRY(program_libraries(path, sysroot, &libraries));
    for (unsigned i = 0; i < libraries->len; i++) {
        const struct program_library *library = g_ptr_array_index(libraries, i);
        if (strchr(library->soname, '/')) /* the loader looks at that path alone */
            continue;
        TRY(add_entry(uploads, library->host_path, library->soname));
        upload = last_added(uploads);
        upload->strip = true;
        upload->message.is_library = true;
        upload->message.only_if_missing = !library->is_private;
        upload->message.elf_machine = kind.machine;
    }
    return NULL;
}

static char *name_as_typed(const struct uploads *uploads, const char *argument) {
    g_autofree char *prefix = g_strdup(argument);
    for (char *end = strchr(prefix, '\0'); end && end != prefix; end = strrchr(prefix, '/')) {
        *end = '\0';
        const char *name = g_hash_table_lookup(uploads->typed, prefix);
        if (name)
            return g_strconcat(name, argument + (end - prefix), NULL);
    }
    return NULL;
}

char *uploads_name_of(const struct uploads *uploads, const char *argument) {
    char *name = name_as_typed(uploads, without_leading_dots(argument));
    return name ? name : name_as_typed(uploads, argument); /* --upload=. needs the dot */
}

bool uploads_describe(const struct uploads *uploads, Hp__Workspace *workspace) {
    workspace->uploads = (Hp__Upload **)uploads->files->pdata;
    workspace->n_uploads = uploads->files->len;
    return workspace->n_uploads > 0;
}

static struct error *note_original(const struct upload *upload, const Hp__Prepared *prepared,
                                   struct recording_writer *writer, struct module_list *modules) {
    g_autofree char *target_path = g_build_filename(
        upload->message.is_library ? prepared->library_folder : prepared->files_folder, upload->message.name, NULL);
    Hp__HostCopy copy = HP__HOST_COPY__INIT;
    copy.target_path = target_path;
    copy.host_path = upload->host_path;
    module_list_note_copy(modules, &copy);
    return host_records_add_copy(writer, &copy);
}

struct error *uploads_begin(struct uploads *uploads, const Hp__Prepared *prepared, struct recording_writer *writer,
                            struct module_list *modules) {
    if (uploads->wanted.length ||
        strlen(prepared->files_folder) + strlen(prepared->library_folder) > 2 * (size_t)PATH_MAX)
        return error_new("the agent's list of wanted files is malformed");
    for (size_t i = 0; i < prepared->n_wanted; i++) {
        uint32_t index = prepared->wanted[i];
        if (index >= uploads->files->len || (i > 0 && index <= prepared->wanted[i - 1]))
            return error_new("the agent asked for a file that was not offered");
        struct upload *upload = g_ptr_array_index(uploads->files, index);
        if (upload->strip && !upload->content) {
            TRY(program_strip(upload->host_path, &upload->content));
            upload->size_bytes = g_bytes_get_size(upload->content);
        }
        uploads->total_bytes += upload->size_bytes;
        g_queue_push_tail(&uploads->wanted, upload);
    }
    for (unsigned i = 0; i < uploads->files->len; i++) {
        const struct upload *upload = g_ptr_array_index(uploads->files, i);
        bool may_be_code = upload->strip || (upload->message.mode & S_IXUSR) || strstr(upload->message.name, ".so");
        if (S_ISREG(upload->message.mode) && may_be_code)
            TRY(note_original(upload, prepared, writer, modules));
    }
    return NULL;
}

struct error *uploads_pump(struct uploads *uploads, struct agent_channel *channel) {
    while (uploads->wanted.length && agent_channel_backlog(channel) < QUEUE_BYTES) {
        struct upload *upload = g_queue_peek_head(&uploads->wanted);
        if (!upload->content) {
            g_autoptr(GError) failure = NULL;
            g_autoptr(GMappedFile) file = g_mapped_file_new(upload->host_path, FALSE, &failure);
            if (!file)
                return error_from_glib(failure);
            upload->content = g_mapped_file_get_bytes(file);
        }
        size_t size = 0;
        const uint8_t *content = g_bytes_get_data(upload->content, &size);
        Hp__FileChunk chunk = HP__FILE_CHUNK__INIT;
        chunk.data.len = MIN(size - uploads->sent_of_first, (size_t)HP__PROTOCOL__CHUNK_BYTES);
        chunk.data.data = size ? (uint8_t *)content + uploads->sent_of_first : NULL;
        uploads->sent_of_first += chunk.data.len;
        uploads->done_bytes += chunk.data.len;
        chunk.is_last = uploads->sent_of_first == size;
        agent_channel_send(channel, TO_AGENT(UPLOAD, upload, &chunk));
        if (chunk.is_last) {
            g_bytes_unref(STEAL(upload->content));
            g_queue_pop_head(&uploads->wanted);
            uploads->sent_of_first = 0;
        }
    }
    return NULL;
}

void uploads_progress(const struct uploads *uploads, uint64_t *done_bytes, uint64_t *total_bytes) {
    *done_bytes = uploads->done_bytes;
    *total_bytes = uploads->total_bytes;
}
