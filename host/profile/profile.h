/* The model that every analysis reads. It is made by host/profile/builder.h, and never changes afterwards.
 *
 * Tables refer to each other by index, and every index is valid. Strings are interned, so equal ones are the same
 * pointer. They are the target's bytes: any encoding, any control character. Times count from the start of sampling. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/memory.h"
#include "common/profile_run.h"
#include "common/stack_end.h"

#define PROFILE_NONE UINT32_MAX

enum {
    PROFILE_TIMER_EVENT = 0
};

enum module_symbols {
    MODULE_NOT_FOUND, /* the host does not have the file */
    MODULE_NO_SYMBOLS,
    MODULE_EXPORTED_SYMBOLS,
    MODULE_FUNCTIONS,
    MODULE_LINES,
};

struct profile_module {
    const char *name;     /* the path's last part, or "[kernel]", "[vdso]", "[jit]", "[unknown]" */
    const char *path;     /* on the target */
    const char *build_id; /* in hexadecimal, or NULL */
    bool is_kernel;
    enum module_symbols symbols;
    const char *problem;  /* why it has fewer symbols than it might, or NULL */
    const char *searched; /* where the host looked, one place a line; or NULL */
};

/* One per module, name and declared file. An inlined function is a function. */
struct profile_function {
    const char *name; /* "[MODULE]" or "[MODULE+0xSTART]" for a module's addresses that nothing names */
    bool is_named;
    uint32_t module;
    const char *declared_file; /* or NULL */
    uint32_t declared_line;
};

/* A place in a function. The inlined frames at one instruction share its address. */
struct profile_frame {
    uint32_t function;
    uint32_t line;    /* 0 if unknown */
    const char *file; /* or NULL */
    uint64_t elf_addr;
    bool is_inlined; /* into the frame of its stack's parent */
};

/* A node of the tree of all stacks. A parent's index is lower than its children's. */
struct profile_stack {
    uint32_t parent; /* PROFILE_NONE at a root */
    uint32_t frame;  /* PROFILE_NONE in the one root under which all stacks hang that did not reach their own */
};

struct profile_process {
    uint32_t pid;
    const char *name; /* an exec starts a new entry with the same pid, and new threads */
};

struct profile_thread {
    uint32_t process;
    uint32_t tid;
    const char *name; /* its last */
    uint64_t start_ns;
    uint64_t end_ns; /* the end of the run, if it outlived it */
};

struct profile_event {
    const char *name; /* as typed */
    bool is_time;
    bool counted_only;
    uint64_t total_count; /* by the kernel's counter; 0 if unknown */
};

struct profile_sample {
    uint64_t time_ns;
    uint64_t period; /* how much of the event it stands for: nanoseconds, for the timer */
    uint32_t stack;  /* the leaf, which always has a frame */
    uint32_t thread;
    uint16_t cpu;
    uint16_t event;
    uint8_t end; /* enum stack_end */
};

enum thread_state {
    THREAD_RUNNING,
    THREAD_BLOCKED,
    THREAD_PREEMPTED,
    THREAD_OFF_CPU, /* the kernel does not say why */
};

/* A thread entered a state. Each thread's switches are in time order. */
struct profile_switch {
    uint64_t time_ns;
    uint32_t thread;
    uint16_t cpu;
    uint8_t state; /* enum thread_state */
};

struct profile_notice {
    const char *message;
    const char *remedy; /* or NULL */
};

#define PROFILE_TABLE(type)                                                                                            \
    struct {                                                                                                           \
        const type *at;                                                                                                \
        uint32_t count;                                                                                                \
    }

struct profile {
    struct profile_run run;
    PROFILE_TABLE(struct profile_notice) notices;
    PROFILE_TABLE(struct profile_event) events; /* never empty */
    PROFILE_TABLE(struct profile_module) modules;
    PROFILE_TABLE(struct profile_function) functions;
    PROFILE_TABLE(struct profile_frame) frames;
    PROFILE_TABLE(struct profile_stack) stacks;
    PROFILE_TABLE(struct profile_process) processes;
    PROFILE_TABLE(struct profile_thread) threads;
    PROFILE_TABLE(struct profile_sample) samples; /* in time order, to within microseconds across CPUs */
    PROFILE_TABLE(struct profile_switch) switches;
};

void profile_destroy(struct profile *profile);
DEFINE_AUTO(profile)
