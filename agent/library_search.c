#include "agent/library_search.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/memory.h"

static bool is_for_machine(const char *path, uint32_t elf_machine) {
    Elf32_Ehdr header; /* e_machine is at the same place in both classes */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, &header, sizeof header) == sizeof header && header.e_machine == elf_machine;
}

static bool is_in_folders(const char *folder_list, const char *soname, uint32_t elf_machine) {
    AUTO_FREE char *folders = memory_printf("%s", folder_list ? folder_list : "");
    char *rest = folders;
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *pattern = memory_printf("%s/%s", folder, soname);
        glob_t matches;
        if (glob(pattern, GLOB_NOSORT, NULL, &matches) != 0)
            continue;
        for (size_t i = 0; i < matches.gl_pathc; i++)
            found = found || is_for_machine(matches.gl_pathv[i], elf_machine);
        globfree(&matches);
    }
    return found;
}

/* Every format of the cache ends in a table of NUL-terminated paths, so the entries before it need no parsing. */
static bool is_in_loader_cache(const char *soname, uint32_t elf_machine) {
    struct stat status;
    AUTO_CLOSE int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    size_t size = (size_t)status.st_size;
    char *cache = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (cache == MAP_FAILED)
        return false;
    bool found = false;
    for (const char *path = cache, *end; !found && (end = memchr(path, 0, size - (size_t)(path - cache)));
         path = end + 1)
        found = *path == '/' && strcmp(strrchr(path, '/') + 1, soname) == 0 && is_for_machine(path, elf_machine);
    munmap(cache, size);
    return found;
}

bool library_is_installed(const char *soname, uint32_t elf_machine) {
    return is_in_folders(getenv("LD_LIBRARY_PATH"), soname, elf_machine) || is_in_loader_cache(soname, elf_machine) ||
           is_in_folders("/lib*:/usr/lib*:/lib/*-linux-*:/usr/lib/*-linux-*", soname, elf_machine);
}
