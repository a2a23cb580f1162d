/* The instrumented calls that a thread is inside of, kept true to its real stack.
 *
 * A longjmp leaves functions without calling their exit hooks, and so does an exception in code from Clang. Each hook
 * therefore asks which calls still exist. It goes by where a function keeps its return address, which is found by
 * looking for the value that the hook was given: that place is lower than any live caller's. */
#pragma once

#include "agent/runtime/system.h"

/* What a hook knows of the function that called it. */
struct call_event {
    uintptr_t function_addr;
    uintptr_t return_addr; /* the function's; an inlined one has that of the function that it is in */
    uintptr_t hook_site;   /* the hook's own return address */
    uintptr_t sp;          /* the function's, at the hook */
    uintptr_t fp;          /* on AArch64 */
};

struct call_frame {
    uintptr_t function_addr;
    uintptr_t return_addr;
    uintptr_t hook_site;
    uintptr_t return_slot; /* the address on the stack of `return_addr` */
#ifdef __aarch64__
    uintptr_t frame_record; /* 0 if the function keeps none */
#endif
    uint64_t start_ns; /* of a cut call that is not recursive; else 0 */
    uint32_t node;
};

enum {
    CALL_SLOT_HINTS = 128
};

/* Zeroed, it needs call_stack_grow. */
struct call_stack {
    struct call_frame *frames; /* the first stands above all calls */
    uint32_t depth;            /* the index of the innermost */
    uint32_t capacity;

    /* The alternate signal stack, if a call was ever seen on one that is above the thread's own. */
    uintptr_t signal_stack;
    uintptr_t signal_stack_bytes;

    /* Where the search ended last time, so that a function with large locals pays for it once. */
    struct call_slot_hint {
        uintptr_t hook_site;
        uintptr_t offset_bytes;
    } hints[CALL_SLOT_HINTS];
};

/* Returns false if there is no memory. */
bool call_stack_grow(struct call_stack *stack);

/* Whether the thread is on its alternate signal stack, and `other_addr` is not. */
bool call_stack_has_switched(struct call_stack *stack, uintptr_t other_addr);

/* The depth of the caller of a function that is being entered. Sets `*return_slot`. */
uint32_t call_stack_search_caller(struct call_stack *stack, const struct call_event *event, uintptr_t *return_slot);

/* The depth of the function that is returning, or 0 if it is not on the stack. */
uint32_t call_stack_search_leaver(const struct call_stack *stack, const struct call_event *event);

/* Only the lower half is compared, since AArch64 signs the return addresses on its stack. */
static inline bool call_stack_holds(uintptr_t slot, uintptr_t return_addr) {
    return (uint32_t) * (const uintptr_t *)slot == (uint32_t)return_addr;
}

static inline struct call_slot_hint *call_stack_hint(struct call_stack *stack, uintptr_t hook_site) {
    return &stack->hints[(hook_site >> 2) % CALL_SLOT_HINTS];
}

#ifdef __aarch64__
static inline uintptr_t call_stack_frame_record(const struct call_event *event, uintptr_t return_slot) {
    return event->fp + sizeof(uintptr_t) == return_slot ? event->fp : 0;
}

/* GCC puts the return address at the bottom of a frame here, below that of any smaller frame that was left. But the
 * caller's frame record is named beside it. */
static inline uintptr_t call_stack_callers_record(const struct call_event *event, uintptr_t return_slot) {
    return call_stack_frame_record(event, return_slot) ? *(const uintptr_t *)event->fp : 0;
}
#endif

/* The two searches, with the usual case in line. */

static inline uint32_t call_stack_find_caller(struct call_stack *stack, const struct call_event *event,
                                              uintptr_t *return_slot) {
    const struct call_frame *top = &stack->frames[stack->depth];
    const struct call_slot_hint *hint = call_stack_hint(stack, event->hook_site);
    *return_slot = event->sp + hint->offset_bytes;
    bool is_usual = hint->hook_site == event->hook_site && *return_slot < top->return_slot &&
                    !stack->signal_stack_bytes && call_stack_holds(*return_slot, event->return_addr);
#ifdef __aarch64__
    is_usual = is_usual && (!top->frame_record || call_stack_callers_record(event, *return_slot) <= top->frame_record);
#endif
    return __builtin_expect(is_usual, 1) ? stack->depth : call_stack_search_caller(stack, event, return_slot);
}

/* A hook that was jumped to, as the function's last act, has the stack pointer of the function's caller. */
static inline bool call_stack_is_leaver(const struct call_frame *frame, const struct call_event *event) {
    const struct call_frame *live = event->hook_site == event->return_addr ? frame - 1 : frame;
    return frame->function_addr == event->function_addr && live->return_slot >= event->sp;
}

static inline uint32_t call_stack_find_leaver(const struct call_stack *stack, const struct call_event *event) {
    return __builtin_expect(stack->depth && call_stack_is_leaver(&stack->frames[stack->depth], event), 1)
               ? stack->depth
               : call_stack_search_leaver(stack, event);
}
