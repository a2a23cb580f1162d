#include "host/unwind/trace.h"

#include <glib.h>

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_AMOUNT = 1 << 28,
};

struct trace {
    const struct code *code;
    const struct trace_goal *goal;
    GQueue waiting;      /* of `struct trace_path *` */
    GHashTable *visited; /* of addresses */
};

static const struct symbolic unknown = {SYMBOLIC_UNKNOWN, 0, 0};

static struct symbolic sum_of(struct symbolic value, int64_t amount) {
    if (amount == 0)
        return value;
    if ((value.kind != SYMBOLIC_CONSTANT && value.kind != SYMBOLIC_SUM) || amount < -MAX_AMOUNT ||
        amount > MAX_AMOUNT || ABS(value.amount + amount) > MAX_AMOUNT)
        return unknown;
    value.amount += (int32_t)amount;
    return value;
}

static struct trace_save *find_save(struct trace_path *path, int32_t sp_offset) {
    for (unsigned i = 0; i < path->save_count; i++)
        if (path->saves[i].sp_offset == sp_offset)
            return &path->saves[i];
    return NULL;
}

static struct symbolic load(const struct architecture *architecture, struct trace_path *path, struct symbolic address) {
    if (address.kind != SYMBOLIC_SUM)
        return unknown;
    const struct trace_save *save = address.base == architecture->sp ? find_save(path, address.amount) : NULL;
    return save ? save->value : (struct symbolic){SYMBOLIC_LOADED, address.base, address.amount};
}

/* Returns false if there is no room to remember it. */
static bool store(const struct architecture *architecture, struct trace_path *path, struct symbolic address,
                  unsigned reg) {
    if (address.kind != SYMBOLIC_SUM || address.base != architecture->sp)
        return true;
    struct trace_save *save = find_save(path, address.amount);
    struct symbolic value = path->registers[reg];
    /* The caller's value may have been popped already, if the path has gone on through a tail call. */
    bool is_callers =
        symbolic_is_original(value, reg) || (value.kind == SYMBOLIC_LOADED && value.base == architecture->sp);
    bool is_saving = reg == architecture->link || (register_bit(reg) & architecture->callee_saved && is_callers);
    if (!save && is_saving && path->save_count < TRACE_MAX_SAVES)
        save = &path->saves[path->save_count++];
    if (save)
        *save = (struct trace_save){address.amount, value};
    return save || reg != architecture->link;
}

static bool apply(const struct architecture *architecture, struct trace_path *path, const struct effect *effect) {
    struct symbolic base = path->registers[effect->base];
    struct symbolic result = unknown;
    if (effect->kind == EFFECT_STORE)
        return store(architecture, path, sum_of(base, effect->amount), effect->reg);
    if (effect->kind == EFFECT_ADD) {
        result = sum_of(base, effect->amount);
    } else if (effect->kind == EFFECT_LOAD) {
        result = load(architecture, path, sum_of(base, effect->amount));
    } else if (effect->kind == EFFECT_SET) {
        result = sum_of((struct symbolic){SYMBOLIC_CONSTANT, 0, 0}, effect->amount);
    } else if (effect->kind != EFFECT_CLOBBER && path->registers[effect->amount].kind == SYMBOLIC_CONSTANT) {
        int64_t amount = path->registers[effect->amount].amount;
        result = sum_of(base, effect->kind == EFFECT_ADD_REGISTER ? amount : -amount);
    }
    if (effect->reg == architecture->sp)
        path->just_popped = effect->kind == EFFECT_ADD && effect->amount > 0;
    path->registers[effect->reg] = result;
    return true;
}

static void step_over_call(const struct architecture *architecture, struct trace_path *path) {
    for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
        if (reg != architecture->sp && !(architecture->callee_saved & register_bit(reg)))
            path->registers[reg] = unknown;
    struct symbolic sp = path->registers[architecture->sp];
    if (path->call_sp.kind != sp.kind || path->call_sp.base != sp.base || path->call_sp.amount < sp.amount)
        path->call_sp = sp;
    path->just_popped = false;
}

static struct trace_path *fork_path(const struct trace_path *path, uint64_t elf_addr) {
    struct trace_path *fork = g_memdup2(path, sizeof *path);
    fork->elf_addr = elf_addr;
    fork->just_popped = false;
    return fork;
}

static bool changes_frame(const struct architecture *architecture, const struct instruction *instruction) {
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].reg == architecture->sp)
            return true;
    return instruction->flow != FLOW_NEXT;
}

/* ARM makes a run of instructions conditional, such as a pop and a return. One path takes all of them, and another
 * none. Returns whether this path takes the instruction. */
static bool is_taken(struct trace *trace, struct trace_path *path, const struct instruction *instruction) {
    bool is_conditional = instruction->is_conditional || path->conditional_left;
    path->conditional_left = path->conditional_left ? path->conditional_left - 1 : instruction->makes_conditional;
    if (!is_conditional) {
        path->condition = CONDITION_OPEN;
        return true;
    }
    if (path->condition == CONDITION_OPEN && changes_frame(trace->code->architecture, instruction)) {
        struct trace_path *other = fork_path(path, path->elf_addr + instruction->size_bytes);
        other->condition = instruction->flow == FLOW_NEXT ? CONDITION_FAILS : CONDITION_OPEN;
        g_queue_push_head(&trace->waiting, other);
        path->condition = CONDITION_HOLDS;
    }
    bool taken = path->condition != CONDITION_FAILS;
    if (instruction->flow != FLOW_NEXT)
        path->condition = CONDITION_OPEN;
    return taken;
}

static bool runs_off_end(const struct trace *trace, uint64_t next_addr) {
    const struct function_symbol *function = trace->goal->function;
    return function && next_addr == (function->elf_addr | function->mode) + function->size_bytes;
}

enum progress {
    PATH_GOES_ON,
    PATH_ENDS,
    GOAL_REACHED
};

static enum progress transfer(struct trace *trace, struct trace_path *path, const struct instruction *instruction) {
    const struct trace_goal *goal = trace->goal;
    switch (instruction->flow) {
    case FLOW_NEXT:
    case FLOW_SYSCALL:
        return PATH_GOES_ON;
    case FLOW_BRANCH:
        g_queue_push_head(&trace->waiting, fork_path(path, instruction->target_addr));
        path->just_popped = false;
        return PATH_GOES_ON;
    case FLOW_JUMP:
        path->elf_addr = instruction->target_addr;
        return PATH_GOES_ON;
    case FLOW_CALL:
    case FLOW_CALL_INDIRECT:
        /* It may never return, and then what follows is another function's code. */
        step_over_call(trace->code->architecture, path);
        if (!runs_off_end(trace, path->elf_addr))
            g_queue_push_tail(&trace->waiting, fork_path(path, path->elf_addr));
        return PATH_ENDS;
    case FLOW_STOP:
        return PATH_ENDS;
    default:
        return goal->on_exit && goal->on_exit(goal->context, path, instruction) ? GOAL_REACHED : PATH_ENDS;
    }
}

static enum progress advance(struct trace *trace, struct trace_path *path) {
    if (trace->goal->on_arrival && trace->goal->on_arrival(trace->goal->context, path))
        return GOAL_REACHED;
    if (g_hash_table_size(trace->visited) >= MAX_INSTRUCTIONS ||
        (path->condition != CONDITION_FAILS && !g_hash_table_add(trace->visited, GSIZE_TO_POINTER(path->elf_addr))))
        return PATH_ENDS;
    struct instruction instruction;
    code_decode(trace->code, path->elf_addr, &instruction);
    bool taken = is_taken(trace, path, &instruction);
    path->elf_addr += instruction.size_bytes;
    if (!taken)
        return PATH_GOES_ON;
    for (unsigned i = 0; i < instruction.effect_count; i++)
        if (!apply(trace->code->architecture, path, &instruction.effects[i]))
            return PATH_ENDS;
    return transfer(trace, path, &instruction);
}

bool trace_run(const struct code *code, uint64_t elf_addr, bool after_call, const struct trace_goal *goal) {
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct trace trace = {.code = code, .goal = goal, .waiting = G_QUEUE_INIT, .visited = visited};
    if (after_call && runs_off_end(&trace, elf_addr))
        return false;
    struct trace_path first = {0};
    for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
        first.registers[reg] = (struct symbolic){SYMBOLIC_SUM, (uint8_t)reg, 0};
    if (after_call)
        step_over_call(code->architecture, &first);
    g_queue_push_head(&trace.waiting, fork_path(&first, elf_addr));

    enum progress progress = PATH_ENDS;
    unsigned steps_left = 2 * MAX_INSTRUCTIONS;
    while (progress != GOAL_REACHED && !g_queue_is_empty(&trace.waiting)) {
        g_autofree struct trace_path *path = g_queue_pop_head(&trace.waiting);
        for (progress = PATH_GOES_ON; progress == PATH_GOES_ON && steps_left > 0; steps_left--)
            progress = advance(&trace, path);
    }
    g_queue_clear_full(&trace.waiting, g_free);
    return progress == GOAL_REACHED;
}
