/* Functions of the C library that the runtime takes the place of when it is preloaded, to tell the hooks of them. */
#include "agent/runtime/call_hooks.h"
#include "agent/runtime/system.h"

#ifndef RUNTIME_IS_ARCHIVE

/* In glibc and in musl this does for all three below, and needs no dlsym, which a program may lack. */
void libc_longjmp(void *buffer, int value) LIBC_FUNCTION(_longjmp);
void *libc_dlsym(void *handle, const char *name) LIBC_FUNCTION(dlsym);

RUNTIME_EXPORT void wrap_longjmp(void *buffer, int value) __asm__("longjmp");
RUNTIME_EXPORT void wrap_siglongjmp(void *buffer, int value) __asm__("siglongjmp") __attribute__((alias("longjmp")));
RUNTIME_EXPORT void wrap_fortified(void *buffer, int value) __asm__("__longjmp_chk") __attribute__((alias("longjmp")));
RUNTIME_EXPORT int wrap_dlclose(void *handle) __asm__("dlclose");

void wrap_longjmp(void *buffer, int value) {
    call_hooks_note_jump();
    libc_longjmp(buffer, value);
}

int wrap_dlclose(void *handle) {
    void *const next_library = (void *)-1;
    int (*next_dlclose)(void *) = libc_dlsym ? (int (*)(void *))libc_dlsym(next_library, "dlclose") : NULL;
    int result = next_dlclose ? next_dlclose(handle) : -1;
    call_hooks_note_unload();
    return result;
}

#endif
