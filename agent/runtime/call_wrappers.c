/* Functions of the C library that the runtime takes the place of when it is preloaded, to tell the hooks of them. */
#include "agent/runtime/call_hooks.h"
#include "agent/runtime/system.h"

#ifndef RUNTIME_IS_ARCHIVE

/* In glibc and in musl this does for longjmp and siglongjmp, and needs no dlsym, which a program may lack. */
void libc_longjmp(void *buffer, int value) LIBC_FUNCTION(_longjmp);
void *libc_dlsym(void *handle, const char *name) LIBC_FUNCTION(dlsym);
const char *glibc_version(void) LIBC_FUNCTION(gnu_get_libc_version);

RUNTIME_EXPORT void wrap_longjmp(void *buffer, int value) __asm__("longjmp");
RUNTIME_EXPORT void wrap_siglongjmp(void *buffer, int value) __asm__("siglongjmp") __attribute__((alias("longjmp")));
RUNTIME_EXPORT void wrap_checked_longjmp(void *buffer, int value) __asm__("__longjmp_chk");
RUNTIME_EXPORT int wrap_dlclose(void *handle) __asm__("dlclose");

static void (*checked_longjmp)(void *buffer, int value);

static void *find_wrapped(const char *name) {
    void *const next_library = (void *)-1;
    return libc_dlsym ? libc_dlsym(next_library, name) : NULL;
}

/* Ahead of time, since a signal handler may jump, and must not call dlsym. */
__attribute__((constructor)) static void find_checked_longjmp(void) {
    if (glibc_version)
        checked_longjmp = (void (*)(void *, int))find_wrapped("__longjmp_chk");
}

void wrap_longjmp(void *buffer, int value) {
    call_hooks_note_jump();
    libc_longjmp(buffer, value);
}

void wrap_checked_longjmp(void *buffer, int value) {
    call_hooks_note_jump();
    (checked_longjmp ? checked_longjmp : libc_longjmp)(buffer, value);
}

int wrap_dlclose(void *handle) {
    int (*next_dlclose)(void *) = (int (*)(void *))find_wrapped("dlclose");
    int result = next_dlclose ? next_dlclose(handle) : -1;
    call_hooks_note_unload();
    return result;
}

#endif
