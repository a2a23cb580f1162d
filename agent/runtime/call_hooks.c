/* The two functions that -finstrument-functions calls.
 *
 * Each reads the clock once, and gives the time since the last one to the path that was current. Totals are left to the
 * host, so the shared memory is complete at every moment, however the program ends. */
#include "agent/runtime/call_hooks.h"

#include "agent/runtime/call_clock.h"
#include "agent/runtime/call_paths.h"
#include "agent/runtime/call_stack.h"
#include "agent/runtime/thread.h"

enum {
    /* A signal handler that interrupts a hook counts its calls at the next level, in a tree of its own. */
    LEVELS = 4,
    LEAST_SIGNAL_FRAME_BYTES = 512,
    REHEARSAL_ROUNDS = 8,
    REHEARSAL_CALLS = 125,
    MAX_HOOK_COST_NS = 4000000,
    SET_SIGNAL_MASK = 2,
};

struct recorder {
    uintptr_t busy_sp;                  /* while a hook is at work here, its stack pointer; else 0 */
    uint32_t unloads;                   /* `unload_count` when its tree began */
    uint32_t serial;                    /* of the thread that its tree is of, or 0 */
    struct shared_call_path *current;   /* NULL outside all instrumented functions */
    struct shared_call_path *above_cut; /* see struct shared_call_tree */
    uint64_t jump_ns;
    struct call_clock clock;
    struct call_paths paths;
    struct call_stack stack;
};

RUNTIME_EXPORT void enter_hook(void *function, void *return_addr) __asm__("__cyg_profile_func_enter");
RUNTIME_EXPORT void exit_hook(void *function, void *return_addr) __asm__("__cyg_profile_func_exit");

static uint32_t hook_cost_ps;
static uint32_t unload_count;

/* ---- Following the calls ---- */

static inline uint64_t charge(struct recorder *recorder) {
    struct shared_call_tree *tree = recorder->paths.tree;
    uint64_t now_ns = call_clock_now_ns(&recorder->clock);
    if (__builtin_expect(now_ns < tree->charged_ns, 0))
        now_ns = tree->charged_ns;
    uint64_t time_ns = now_ns - tree->charged_ns;
    tree->charged_ns = now_ns;
    if (recorder->current)
        recorder->current->self_ns += time_ns;
    if (recorder->above_cut)
        recorder->above_cut->cut_ns += time_ns;
    return now_ns;
}

static inline void make_current(struct recorder *recorder, const struct call_node *node) {
    struct shared_call_tree *tree = recorder->paths.tree;
    if (__builtin_expect(node->is_cut != (recorder->above_cut != NULL), 0)) {
        bool begins = node->is_cut && tree->current && !(recorder->current->origin & CALL_ORIGIN_IS_CUT);
        recorder->above_cut = begins ? recorder->current : NULL;
        tree->above_cut = begins ? tree->current : 0;
    }
    recorder->current = node->path;
    tree->current = node->number;
}

/* Leaves all calls that are deeper than `depth`. */
static inline void return_to(struct recorder *recorder, uint32_t depth, uint64_t now_ns) {
    struct call_stack *stack = &recorder->stack;
    const struct call_node *nodes = recorder->paths.nodes;
    while (stack->depth > depth) {
        const struct call_frame *frame = &stack->frames[stack->depth--];
        if (frame->start_ns)
            nodes[frame->node].path->cut_ns += now_ns - frame->start_ns;
    }
    make_current(recorder, &nodes[stack->frames[depth].node]);
}

/* Charges, and ends the calls deeper than `depth`, which were left without a hook. If the moment of that is known, the
 * time since belongs to the one that remains. */
static inline uint64_t catch_up(struct recorder *recorder, uint32_t depth) {
    if (__builtin_expect(depth == recorder->stack.depth, 1))
        return charge(recorder);
    if (recorder->jump_ns == recorder->paths.tree->charged_ns)
        return_to(recorder, depth, recorder->jump_ns);
    uint64_t now_ns = charge(recorder);
    return_to(recorder, depth, now_ns);
    return now_ns;
}

/* Gives the frame at `depth` its node. Returns NULL if there is no room, and its time then goes to its caller. */
static inline const struct call_node *place_frame(struct recorder *recorder, uint32_t depth, uint64_t now_ns) {
    struct call_frame *frames = recorder->stack.frames;
    struct call_frame *frame = &frames[depth];
    uint32_t index = call_paths_step(&recorder->paths, frame[-1].node, frame->function_addr);
    frame->node = index ? index : frame[-1].node;
    frame->start_ns = 0;
    if (!index)
        return NULL;
    const struct call_node *node = &recorder->paths.nodes[index];
    uint32_t *outermost = &recorder->paths.nodes[node->function_node].function_node;
    if (*outermost >= depth || frames[*outermost].function_addr != frame->function_addr) {
        *outermost = depth;
        frame->start_ns = node->is_cut ? now_ns : 0;
    }
    make_current(recorder, node);
    return node;
}

static inline void enter(struct recorder *recorder, const struct call_event *event) {
    struct call_stack *stack = &recorder->stack;
    uintptr_t return_slot = 0;
    uint32_t caller = call_stack_find_caller(stack, event, &return_slot);
    uint64_t now_ns = catch_up(recorder, caller);
    if (caller + 1 == stack->capacity && !call_stack_grow(stack)) {
        call_paths_count_loss();
        return;
    }
    struct call_frame *frame = &stack->frames[caller + 1];
    frame->function_addr = event->function_addr;
    frame->return_addr = event->return_addr;
    frame->hook_site = event->hook_site;
    frame->return_slot = return_slot;
#ifdef __aarch64__
    frame->frame_record = call_stack_frame_record(event, return_slot);
#endif
    const struct call_node *node = place_frame(recorder, caller + 1, now_ns);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    stack->depth = caller + 1;
    if (node)
        node->path->calls++;
    else
        call_paths_count_loss();
}

static inline void leave(struct recorder *recorder, const struct call_event *event) {
    uint32_t depth = call_stack_find_leaver(&recorder->stack, event);
    if (depth)
        return_to(recorder, depth - 1, catch_up(recorder, depth));
}

/* ---- Starting a tree ---- */

/* The calls on the stack go on in the new tree, without being counted again. */
static bool begin_tree(struct recorder *recorder, const struct runtime_thread *thread,
                       struct shared_call_chunk *rehearsal) {
    recorder->serial = 0;
    recorder->unloads = __atomic_load_n(&unload_count, __ATOMIC_RELAXED);
    recorder->current = recorder->above_cut = NULL;
    if ((!recorder->stack.frames && !call_stack_grow(&recorder->stack)) ||
        !call_paths_begin(&recorder->paths, thread->pid, thread->tid, hook_cost_ps, rehearsal))
        return false;
    for (uint32_t depth = 1; depth <= recorder->stack.depth; depth++)
        place_frame(recorder, depth, recorder->paths.tree->start_ns);
    recorder->serial = thread->serial;
    return true;
}

static __attribute__((noinline)) void rehearse_call(void) {
    void (*volatile hook)(void *, void *) = enter_hook;
    hook((void *)rehearse_call, __builtin_return_address(0));
    hook = exit_hook;
    hook((void *)rehearse_call, __builtin_return_address(0));
    hook = NULL; /* keeps that from becoming a jump */
}

/* Runs the real hooks on a tree that nobody reads. The quickest round is one that nothing interrupted. */
static void measure_hook_cost(struct recorder *recorder, const struct runtime_thread *thread) {
    struct shared_call_chunk *chunk = system_map(-1, sizeof *chunk);
    if (!chunk)
        return;
    uint64_t least_ns = (uint64_t)MAX_HOOK_COST_NS * REHEARSAL_CALLS;
    bool can_rehearse = begin_tree(recorder, thread, chunk);
    for (int round = 0; can_rehearse && round < REHEARSAL_ROUNDS; round++) {
        uint64_t start_ns = system_now_ns();
        for (int i = 0; i < REHEARSAL_CALLS; i++)
            rehearse_call();
        uint64_t time_ns = system_now_ns() - start_ns;
        least_ns = time_ns < least_ns ? time_ns : least_ns;
        hook_cost_ps = (uint32_t)least_ns * (1000 / REHEARSAL_CALLS);
    }
    recorder->serial = 0;
    SYSTEM_CALL(munmap, chunk, sizeof *chunk);
}

static void adopt_thread(struct runtime_part *part, const struct runtime_thread *thread) {
    struct recorder *levels = part->state;
    bool is_forked = part->serial && part->serial == thread->forked_serial;
    for (struct recorder *recorder = levels; recorder < levels + LEVELS; recorder++) {
        if (!is_forked && recorder->stack.frames) {
            recorder->stack.depth = 0;
            recorder->stack.signal_stack_bytes = recorder->busy_sp = 0;
        }
    }
    part->serial = thread->serial;
    if (!is_forked && !hook_cost_ps)
        measure_hook_cost(levels, thread);
}

static void finish_tree(struct recorder *recorder) {
    charge(recorder);
    recorder->paths.tree->current = recorder->paths.tree->above_cut = 0;
    __atomic_store_n(&recorder->paths.tree->is_finished, 1, __ATOMIC_RELEASE);
}

/* The first level that no interrupted hook is at work on, or NULL. */
static struct recorder *choose_level(struct recorder *levels, const struct runtime_thread *thread, uintptr_t sp) {
    struct recorder *recorder = levels;
    while (recorder < levels + LEVELS && recorder->busy_sp &&
           (sp + LEAST_SIGNAL_FRAME_BYTES < recorder->busy_sp ||
            call_stack_has_switched(&recorder->stack, recorder->busy_sp)))
        recorder++;
    if (recorder == levels + LEVELS)
        return NULL;
    if (!recorder->busy_sp)
        return recorder;
    /* A handler jumped out of that hook, and so out of all that it had called. */
    for (struct recorder *left = recorder + 1; left < levels + LEVELS; left++) {
        if (left->serial == thread->serial)
            return_to(left, 0, left->paths.tree->charged_ns);
        left->busy_sp = 0;
    }
    return recorder;
}

static bool is_ready(const struct recorder *recorder, const struct runtime_thread *thread) {
    return recorder->serial == thread->serial && recorder->unloads == __atomic_load_n(&unload_count, __ATOMIC_RELAXED);
}

static struct recorder *prepare_recorder(struct runtime_thread *thread, uintptr_t sp) {
    struct runtime_part *part = &thread->parts[SHARED_ROOT_CALLS];
    if (!part->state && !(part->state = system_map(-1, LEVELS * sizeof(struct recorder))))
        return NULL;
    if (part->serial != thread->serial)
        adopt_thread(part, thread);
    struct recorder *recorder = choose_level(part->state, thread, sp);
    if (!recorder || is_ready(recorder, thread))
        return recorder;
    if (recorder->serial == thread->serial)
        finish_tree(recorder);
    return begin_tree(recorder, thread, NULL) ? recorder : NULL;
}

/* Takes the recorder for a hook that is the first of its tree, or is in a signal handler. */
static __attribute__((noinline)) struct recorder *take_unusual_recorder(struct runtime_thread *thread, uintptr_t sp) {
    const struct runtime_part *part = &thread->parts[SHARED_ROOT_CALLS];
    struct recorder *recorder = part->serial == thread->serial ? choose_level(part->state, thread, sp) : NULL;
    if (recorder && is_ready(recorder, thread)) {
        recorder->busy_sp = sp;
        return recorder;
    }
    /* A handler would find all this half done. */
    uint64_t all_signals = UINT64_MAX;
    uint64_t blocked_signals = 0;
    bool has_blocked =
        SYSTEM_CALL(rt_sigprocmask, SET_SIGNAL_MASK, &all_signals, &blocked_signals, sizeof all_signals) == 0;
    recorder = prepare_recorder(thread, sp);
    if (recorder)
        recorder->busy_sp = sp;
    if (has_blocked)
        SYSTEM_CALL(rt_sigprocmask, SET_SIGNAL_MASK, &blocked_signals, NULL, sizeof blocked_signals);
    return recorder;
}

/* ---- The hooks ---- */

static inline bool is_wanted(void) {
    const struct shared_header *shared = __atomic_load_n(&runtime_shared, __ATOMIC_ACQUIRE);
    return shared && shared->wants_calls;
}

/* NULL if calls are not wanted, or cannot be counted. */
static inline struct recorder *take_recorder(uintptr_t sp) {
    struct runtime_thread *thread = runtime_thread();
    if (!thread)
        return NULL;
    struct recorder *recorder = thread->parts[SHARED_ROOT_CALLS].state;
    if (__builtin_expect(!recorder || recorder->busy_sp, 0))
        return is_wanted() ? take_unusual_recorder(thread, sp) : NULL;
    recorder->busy_sp = sp;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(is_ready(recorder, thread), 1))
        return recorder;
    recorder->busy_sp = 0;
    return take_unusual_recorder(thread, sp);
}

static inline void release_recorder(struct recorder *recorder) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    recorder->busy_sp = 0;
}

#define THIS_EVENT(function, return_addr)                                                                              \
    {                                                                                                                  \
        (uintptr_t)(function), (uintptr_t)(return_addr), (uintptr_t)__builtin_return_address(0),                       \
            (uintptr_t)__builtin_dwarf_cfa(), 0                                                                        \
    }

void enter_hook(void *function, void *return_addr) {
    struct call_event event = THIS_EVENT(function, return_addr);
#ifdef __aarch64__
    event.fp = *(const uintptr_t *)__builtin_frame_address(0);
#endif
    struct recorder *recorder = take_recorder(event.sp);
    if (recorder) {
        enter(recorder, &event);
        release_recorder(recorder);
    } else if (is_wanted()) {
        call_paths_count_loss();
    }
}

void exit_hook(void *function, void *return_addr) {
    const struct call_event event = THIS_EVENT(function, return_addr);
    struct recorder *recorder = take_recorder(event.sp);
    if (recorder) {
        leave(recorder, &event);
        release_recorder(recorder);
    }
}

void call_hooks_note_jump(void) {
    struct recorder *recorder = is_wanted() ? take_recorder((uintptr_t)__builtin_dwarf_cfa()) : NULL;
    if (recorder) {
        recorder->jump_ns = charge(recorder);
        release_recorder(recorder);
    }
}

void call_hooks_note_unload(void) {
    __atomic_fetch_add(&unload_count, 1, __ATOMIC_RELAXED);
}
