/* hostprof.h: marks a program's tasks and frames for the hostprof profiler. For C99 and C++11, with GCC or Clang.
 *
 *     void serve(struct request *request) {
 *         HOSTPROF_TASK("serve"); // until the end of the block
 *         ...
 *     }
 *
 * There is nothing to link (but -ldl before glibc 2.34). Unless hostprof launched the program, each call is one test of
 * a pointer. Every function may be called from any thread, and copies the name that it is given.
 *
 * Define these before including it, if you want them:
 *     HOSTPROF_DOMAIN   a string that groups this file's tasks, such as the name of its library
 *     HOSTPROF_STATIC   for a static program, which then links libhostprof-runtime.a
 *     HOSTPROF_DISABLE  compiles every call to nothing, as happens anyway off Linux */
#ifndef HOSTPROF_H
#define HOSTPROF_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef HOSTPROF_DOMAIN
#define HOSTPROF_DOMAIN ""
#endif

#define HOSTPROF_INLINE static inline __attribute__((always_inline, no_instrument_function, unused))

/* ---- How the calls reach hostprof. Built programs rely on these numbers and names, so they never change. ---- */

enum hostprof_operation {
    HOSTPROF_TASK_BEGIN = 1,
    HOSTPROF_TASK_END = 2,
    HOSTPROF_OVERLAPPED_BEGIN = 3,
    HOSTPROF_OVERLAPPED_END = 4,
    HOSTPROF_FRAME_BEGIN = 5,
    HOSTPROF_FRAME_END = 6,
    HOSTPROF_THREAD_NAME = 7,
    HOSTPROF_PAUSE = 8,
    HOSTPROF_RESUME = 9,
    HOSTPROF_DETACH = 10
};

typedef void (*hostprof_handler)(int operation, const char *domain, const char *name, uint64_t id);

/* In the runtime library. NULL unless hostprof launched the program. */
__attribute__((visibility("default"))) hostprof_handler hostprof_runtime_open(void);

#if defined(HOSTPROF_DISABLE) || !defined(__linux__)

#define HOSTPROF_CALL(operation, domain, name, id) ((void)(name), (void)(id))

#else

#ifndef HOSTPROF_STATIC
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 16
#define HOSTPROF_GETENV(name) __secure_getenv(name)
#else
#include <sys/auxv.h>
/* Whoever starts a set-user-ID program must not get to choose a library for it. */
#define HOSTPROF_GETENV(name) (getauxval(AT_SECURE) ? NULL : getenv(name))
#endif
#endif

/* One for each executable or shared library. */
extern hostprof_handler hostprof_loaded_handler;
__attribute__((weak, visibility("hidden"))) hostprof_handler hostprof_loaded_handler;

__attribute__((constructor(101), no_instrument_function)) static void hostprof_load(void) {
    if (hostprof_loaded_handler)
        return;
#ifdef HOSTPROF_STATIC
    hostprof_loaded_handler = hostprof_runtime_open();
#else
    const char *path = HOSTPROF_GETENV("HOSTPROF_RUNTIME");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "hostprof_runtime_open") : NULL;
    hostprof_handler (*open_runtime)(void);
    memcpy(&open_runtime, &symbol, sizeof open_runtime);
    if (symbol)
        hostprof_loaded_handler = open_runtime();
#endif
}

#define HOSTPROF_CALL(operation, domain, name, id)                                                                     \
    (__builtin_expect(!hostprof_loaded_handler, 1) ? (void)0 : hostprof_loaded_handler(operation, domain, name, id))

#endif

/* ---- What a program calls ---- */

/* Tasks nest: an end belongs to the calling thread's innermost task. */
HOSTPROF_INLINE void hostprof_task_begin(const char *name) {
    HOSTPROF_CALL(HOSTPROF_TASK_BEGIN, HOSTPROF_DOMAIN, name, 0);
}

HOSTPROF_INLINE void hostprof_task_end(void) {
    HOSTPROF_CALL(HOSTPROF_TASK_END, "", "", 0);
}

/* Overlapped tasks end in any order, and on any thread. `id` tells apart those that are open at once. */
HOSTPROF_INLINE void hostprof_overlapped_begin(const char *name, uint64_t id) {
    HOSTPROF_CALL(HOSTPROF_OVERLAPPED_BEGIN, HOSTPROF_DOMAIN, name, id);
}

HOSTPROF_INLINE void hostprof_overlapped_end(uint64_t id) {
    HOSTPROF_CALL(HOSTPROF_OVERLAPPED_END, "", "", id);
}

/* One turn of a main loop, whose name becomes the frames' domain. */
HOSTPROF_INLINE void hostprof_frame_begin(const char *loop) {
    HOSTPROF_CALL(HOSTPROF_FRAME_BEGIN, "", loop, 0);
}

HOSTPROF_INLINE void hostprof_frame_end(const char *loop) {
    HOSTPROF_CALL(HOSTPROF_FRAME_END, "", loop, 0);
}

/* The calling thread's name in reports. */
HOSTPROF_INLINE void hostprof_thread_name(const char *name) {
    HOSTPROF_CALL(HOSTPROF_THREAD_NAME, "", name, 0);
}

/* Stop and restart the collection, for all threads and processes. They do not nest. See also --start-paused. */
HOSTPROF_INLINE void hostprof_pause(void) {
    HOSTPROF_CALL(HOSTPROF_PAUSE, "", "", 0);
}

HOSTPROF_INLINE void hostprof_resume(void) {
    HOSTPROF_CALL(HOSTPROF_RESUME, "", "", 0);
}

/* Pauses for good. */
HOSTPROF_INLINE void hostprof_detach(void) {
    HOSTPROF_CALL(HOSTPROF_DETACH, "", "", 0);
}

HOSTPROF_INLINE void hostprof_leave_scope(const int *scope) {
    (void)scope;
    hostprof_task_end();
}

#define HOSTPROF_SCOPE_NAMED(number) hostprof_scope_##number
#define HOSTPROF_SCOPE(number) HOSTPROF_SCOPE_NAMED(number)

/* A task that lasts until the enclosing block is left, by a C++ exception too. */
#define HOSTPROF_TASK(name)                                                                                            \
    const int HOSTPROF_SCOPE(__COUNTER__) __attribute__((cleanup(hostprof_leave_scope), unused)) =                     \
        (hostprof_task_begin(name), 0)

#ifdef __cplusplus
}
#endif

#endif
