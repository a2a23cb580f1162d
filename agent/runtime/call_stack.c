#include "agent/runtime/call_stack.h"

enum {
    FIRST_FRAME_CAPACITY = 64,
    LEAST_PAGE_BYTES = 4096,
    /* Calls further apart may be on different stacks, with nothing mapped between them. */
    SAME_STACK_BYTES = 1 << 20,
    PROLOGUE_BYTES = 128,
    ON_SIGNAL_STACK = 1,
};

bool call_stack_grow(struct call_stack *stack) {
    struct call_frame *old = stack->frames;
    uint32_t old_capacity = stack->capacity;
    uint32_t capacity = old_capacity ? old_capacity * 2 : FIRST_FRAME_CAPACITY;
    struct call_frame *frames = capacity <= UINT32_MAX / sizeof *old ? system_map(-1, capacity * sizeof *old) : NULL;
    if (!frames)
        return false;
    frames[0].return_slot = UINTPTR_MAX;
    for (uint32_t i = 1; i <= stack->depth; i++)
        frames[i] = old[i];
    stack->frames = frames;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    stack->capacity = capacity;
    if (old)
        SYSTEM_CALL(munmap, old, old_capacity * sizeof *old);
    return true;
}

static bool is_on_signal_stack(const struct call_stack *stack, uintptr_t addr) {
    return addr - stack->signal_stack < stack->signal_stack_bytes;
}

bool call_stack_has_switched(struct call_stack *stack, uintptr_t other_addr) {
    struct {
        uintptr_t base;
        int flags;
        size_t size_bytes;
    } now = {0, 0, 0};
    if (SYSTEM_CALL(sigaltstack, NULL, &now) != 0 || !(now.flags & ON_SIGNAL_STACK))
        return false;
    stack->signal_stack = now.base;
    stack->signal_stack_bytes = now.size_bytes;
    return !is_on_signal_stack(stack, other_addr);
}

/* The lowest place below `limit` that holds the function's return address, or 0. */
static uintptr_t find_return_slot(struct call_stack *stack, const struct call_event *event, uintptr_t limit) {
    struct call_slot_hint *hint = call_stack_hint(stack, event->hook_site);
    uintptr_t slot = event->sp + hint->offset_bytes;
    if (hint->hook_site == event->hook_site && slot < limit && call_stack_holds(slot, event->return_addr))
        return slot;
    for (slot = event->sp; slot < limit; slot += sizeof slot) {
        if (call_stack_holds(slot, event->return_addr)) {
            *hint = (struct call_slot_hint){event->hook_site, slot - event->sp};
            return slot;
        }
    }
    return 0;
}

/* Whether the hook was called from the function's own code, and not from a copy that is inlined somewhere. */
static bool is_at_start(uintptr_t function_addr, uintptr_t hook_site) {
    return hook_site - function_addr < PROLOGUE_BYTES;
}

/* For a function with the return address of the one at `depth`, in the same place. It is inlined into that, unless
 * they come from one call in a loop. Returns `depth` in the first case, and else the depth from which it was called. */
static uint32_t find_inliner(const struct call_stack *stack, uint32_t depth, const struct call_event *event) {
    const struct call_frame *frames = stack->frames;
    uint32_t at = depth;
    for (; frames[at].return_slot == frames[depth].return_slot; at--)
        if (frames[at].hook_site == event->hook_site)
            return at - 1;
    const struct call_frame *outer = &frames[at + 1];
    bool starts_between = event->function_addr <= outer->function_addr && outer->function_addr <= event->hook_site;
    bool is_another_function = is_at_start(outer->function_addr, outer->hook_site) &&
                               is_at_start(event->function_addr, event->hook_site) && !starts_between;
    return is_another_function ? at : depth;
}

/* For a function whose return address is below that of the one at `depth`. */
static uint32_t confirm_caller(const struct call_stack *stack, uint32_t depth, const struct call_event *event,
                               uintptr_t return_slot) {
#ifdef __aarch64__
    uintptr_t record = call_stack_callers_record(event, return_slot);
    uint32_t at = depth;
    while (stack->frames[at].frame_record && stack->frames[at].frame_record < record)
        at--;
    if (record && stack->frames[at].frame_record == record)
        return at;
#endif
    (void)stack;
    (void)event;
    (void)return_slot;
    return depth;
}

uint32_t call_stack_search_caller(struct call_stack *stack, const struct call_event *event, uintptr_t *return_slot) {
    bool has_asked_kernel = false;
    for (uint32_t depth = stack->depth;; depth--) {
        const struct call_frame *top = &stack->frames[depth];
        if (is_on_signal_stack(stack, top->return_slot) && !is_on_signal_stack(stack, event->sp))
            continue;
        bool is_above = event->sp > top->return_slot;
        if (is_above && (has_asked_kernel || !call_stack_has_switched(stack, top->return_slot))) {
            has_asked_kernel = true;
            continue;
        }
        if (is_above || top->return_slot - event->sp > SAME_STACK_BYTES) {
            uintptr_t found = find_return_slot(stack, event, (event->sp | (LEAST_PAGE_BYTES - 1)) + 1);
            *return_slot = found ? found : event->sp;
            return depth;
        }
        bool may_be_inlined = top->return_addr == event->return_addr;
        struct call_slot_hint *hint = call_stack_hint(stack, event->hook_site);
        bool is_known_place = hint->hook_site == event->hook_site && event->sp + hint->offset_bytes == top->return_slot;
        if (!(may_be_inlined && is_known_place) && (*return_slot = find_return_slot(stack, event, top->return_slot)))
            return confirm_caller(stack, depth, event, *return_slot);
        if (may_be_inlined) {
            *return_slot = top->return_slot;
            *hint = (struct call_slot_hint){event->hook_site, top->return_slot - event->sp};
            return find_inliner(stack, depth, event);
        }
    }
}

uint32_t call_stack_search_leaver(const struct call_stack *stack, const struct call_event *event) {
    uint32_t innermost = 0;
    for (uint32_t depth = stack->depth; depth; depth--) {
        if (call_stack_is_leaver(&stack->frames[depth], event))
            return depth;
        if (!innermost && stack->frames[depth].function_addr == event->function_addr)
            innermost = depth;
    }
    return innermost;
}
