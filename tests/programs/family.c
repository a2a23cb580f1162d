/* Usage: family PLUGIN. Spends 0.15 s of CPU time in each of five places: a constructor that runs before main, a named
 * thread, a forked child, a program that the child executes, and PLUGIN, which is this file built with -DPLUGIN. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SHARE_S 0.15

#ifdef PLUGIN

void in_plugin(void) {
    SPIN_FOR(SHARE_S)
}

#else

static NOINLINE __attribute__((constructor)) void before_main(int argc) {
    if (argc > 1) {
        SPIN_FOR(SHARE_S)
    }
}

static NOINLINE void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "named worker");
    SPIN_FOR(SHARE_S)
    return unused;
}

static NOINLINE void after_fork(char *program) {
    SPIN_FOR(SHARE_S)
    execv("/proc/self/exe", (char *[]){program, NULL});
}

static NOINLINE int after_exec(void) {
    SPIN_FOR(SHARE_S)
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 1)
        return after_exec();
    if (fork() == 0) {
        after_fork(argv[0]);
        return 1;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin)
        return 1;
    ((void (*)(void))dlsym(plugin, "in_plugin"))();
    dlclose(plugin);
    pthread_join(thread, NULL);
    int status = 0;
    wait(&status);
    return status != 0;
}

#endif
