#include "host/unwind/infer.h"

#include "common/memory.h"
#include "host/unwind/trace.h"

enum {
    MAX_PROLOGUE_DISTANCE = 16384, /* how far back the start of a function without a symbol is looked for */
    MAX_PROLOGUE_BYTES = 64,
    X86_ALIGNMENT = 16, /* of functions, and of the stack at a call */
    THUMB_FP = 7,
};

struct search {
    const struct architecture *architecture;
    uint64_t elf_addr;
    struct unwind_rule *rule;
    bool is_in_body; /* past the prologue of a function that makes calls */
};

static bool has_link(const struct architecture *architecture) {
    return architecture->link != UNWIND_NO_REGISTER;
}

static void begin_rule(struct unwind_rule *rule, unsigned cfa_register, int32_t cfa_offset, unsigned return_register) {
    rule->kind = RULE_INFERRED;
    rule->cfa_register = (uint8_t)cfa_register;
    rule->cfa_offset = cfa_offset;
    rule->return_register = (uint8_t)return_register;
}

/* ---- On to a return ---- */

/* Where the function's return address is as it leaves, or unknown if this may not be a way out. */
static struct symbolic find_return_address(const struct architecture *architecture, const struct trace_path *path,
                                           const struct instruction *exit) {
    struct symbolic sp = path->registers[architecture->sp];
    if (has_link(architecture)) {
        struct symbolic value = path->registers[exit->flow == FLOW_RETURN ? exit->target_register : architecture->link];
        /* An indirect jump is a switch, unless an epilogue has just run. */
        return exit->flow != FLOW_INDIRECT || (value.kind == SYMBOLIC_LOADED && path->just_popped)
                   ? value
                   : (struct symbolic){0};
    }
    /* After a call that never returns, the next function returns from the very stack pointer of that call. */
    bool ran_on = path->call_sp.kind == sp.kind && path->call_sp.base == sp.base && path->call_sp.amount == sp.amount;
    if (ran_on || (exit->flow == FLOW_INDIRECT && !path->just_popped))
        return (struct symbolic){0};
    return (struct symbolic){SYMBOLIC_LOADED, sp.base, sp.amount};
}

static bool on_exit_path(void *context, const struct trace_path *path, const struct instruction *exit) {
    const struct search *search = context;
    const struct architecture *architecture = search->architecture;
    struct symbolic cfa = path->registers[architecture->sp];
    struct symbolic return_addr = find_return_address(architecture, path, exit);
    if (cfa.kind != SYMBOLIC_SUM || (cfa.base == architecture->sp && cfa.amount < 0))
        return false;
    cfa.amount += has_link(architecture) ? 0 : architecture->word_bytes;
    bool is_saved =
        return_addr.kind == SYMBOLIC_LOADED && return_addr.base == cfa.base && return_addr.amount < cfa.amount;
    if (!is_saved && !(has_link(architecture) && symbolic_is_original(return_addr, architecture->link)))
        return false;

    unsigned return_register = has_link(architecture) ? architecture->link : architecture->pc;
    begin_rule(search->rule, cfa.base, cfa.amount, return_register);
    if (is_saved)
        rule_save(search->rule, return_register, SAVED_AT_OFFSET, return_addr.amount - cfa.amount);
    for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++) {
        struct symbolic value = path->registers[reg];
        if (architecture->callee_saved & register_bit(reg) && value.kind == SYMBOLIC_LOADED && value.base == cfa.base)
            rule_save(search->rule, reg, SAVED_AT_OFFSET, value.amount - cfa.amount);
    }
    return true;
}

/* ---- From the start ---- */

/* A register whose distance from the stack pointer on entry is known, or UNWIND_NO_REGISTER. */
static unsigned find_frame_base(const struct architecture *architecture, const struct trace_path *path) {
    unsigned candidates[] = {architecture->sp, architecture->mode_bits & path->elf_addr ? THUMB_FP : architecture->fp};
    for (size_t i = 0; i < ARRAY_LENGTH(candidates); i++) {
        struct symbolic value = path->registers[candidates[i]];
        if (value.kind == SYMBOLIC_SUM && value.base == architecture->sp && value.amount <= 0)
            return candidates[i];
    }
    return UNWIND_NO_REGISTER;
}

static const struct trace_save *find_saved(const struct trace_path *path, unsigned reg) {
    for (unsigned i = 0; i < path->save_count; i++)
        if (symbolic_is_original(path->saves[i].value, reg) && path->saves[i].sp_offset < 0)
            return &path->saves[i];
    return NULL;
}

static bool describe_frame(const struct search *search, const struct trace_path *path) {
    const struct architecture *architecture = search->architecture;
    unsigned base = find_frame_base(architecture, path);
    if (base == UNWIND_NO_REGISTER || (has_link(architecture) && !find_saved(path, architecture->link) &&
                                       !symbolic_is_original(path->registers[architecture->link], architecture->link)))
        return false;
    int32_t pushed_bytes = has_link(architecture) ? 0 : architecture->word_bytes;
    begin_rule(search->rule, base, pushed_bytes - path->registers[base].amount,
               has_link(architecture) ? architecture->link : architecture->pc);
    if (pushed_bytes)
        rule_save(search->rule, architecture->pc, SAVED_AT_OFFSET, -pushed_bytes);
    for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++) {
        const struct trace_save *save = find_saved(path, reg);
        if (save && reg != architecture->pc)
            rule_save(search->rule, reg, SAVED_AT_OFFSET, save->sp_offset - pushed_bytes);
    }
    return true;
}

static bool has_called(const struct trace_path *path) {
    return path->call_sp.kind != SYMBOLIC_UNKNOWN;
}

static bool describe_at_site(void *context, const struct trace_path *path) {
    const struct search *search = context;
    return path->elf_addr == search->elf_addr && describe_frame(search, path);
}

static bool describe_at_first_call(void *context, const struct trace_path *path) {
    return has_called(path) && describe_frame(context, path);
}

/* A path that makes a call without saving the link register must have started after that was done. */
static bool note_body(void *context, const struct trace_path *path) {
    struct search *search = context;
    search->is_in_body |= has_link(search->architecture) && has_called(path) && !path->save_count;
    return false;
}

static bool has_effect(const struct code *code, uint64_t elf_addr, enum effect_kind kind, unsigned reg) {
    struct instruction instruction;
    code_decode(code, elf_addr, &instruction);
    for (unsigned i = 0; i < instruction.effect_count; i++) {
        const struct effect *effect = &instruction.effects[i];
        if (effect->kind == kind && effect->reg == reg && effect->base == code->architecture->sp &&
            (kind != EFFECT_ADD || effect->amount < 0))
            return true;
    }
    return false;
}

static bool lowers_sp(const struct code *code, uint64_t elf_addr) {
    return has_effect(code, elf_addr, EFFECT_ADD, code->architecture->sp);
}

/* The nearest saving of the link register, and from there back to where the stack pointer first moves. */
static bool find_link_prologue(const struct code *code, uint64_t elf_addr, uint64_t *start_addr) {
    const struct architecture *architecture = code->architecture;
    unsigned step = architecture->mode_bits && !(elf_addr & architecture->mode_bits) ? 4 : architecture->code_alignment;
    uint64_t at = elf_addr - step;
    for (; !has_effect(code, at, EFFECT_STORE, architecture->link); at -= step)
        if (elf_addr - at >= MAX_PROLOGUE_DISTANCE)
            return false;
    for (uint64_t save_addr = at; !lowers_sp(code, at); at -= step)
        if (save_addr - at >= MAX_PROLOGUE_BYTES)
            return false;
    *start_addr = lowers_sp(code, at - step) ? at - step : at;
    return true;
}

/* The nearest aligned push or subtraction that nothing runs into. */
static bool find_x86_prologue(const struct code *code, uint64_t elf_addr, uint64_t *start_addr) {
    for (uint64_t at = (elf_addr - 1) & -(uint64_t)X86_ALIGNMENT; elf_addr - at < MAX_PROLOGUE_DISTANCE;
         at -= X86_ALIGNMENT) {
        for (unsigned bytes = 1; bytes < X86_ALIGNMENT && lowers_sp(code, at); bytes++) {
            struct instruction before;
            code_decode(code, at - bytes, &before);
            if (before.size_bytes == bytes && (before.is_padding || before.flow == FLOW_RETURN)) {
                *start_addr = at;
                return true;
            }
        }
    }
    return false;
}

static bool find_start(const struct code *code, const struct function_symbol *function, const struct search *search,
                       uint64_t *start_addr) {
    if (function) {
        *start_addr = function->elf_addr | function->mode;
        return !function->is_fragment;
    }
    /* A leaf may have no prologue, and the nearest one would then be its neighbour's. */
    return search->is_in_body &&
           (has_link(code->architecture) ? find_link_prologue : find_x86_prologue)(code, search->elf_addr, start_addr);
}

/* With `or_any_call`, a place that only a switch leads to is taken to have the frame of the function's first call. That
 * holds where arguments are not pushed. */
static bool infer_from_start(const struct code *code, const struct function_symbol *function, bool or_any_call,
                             struct search *search) {
    uint64_t start_addr = 0;
    if (!find_start(code, function, search, &start_addr))
        return false;
    if (!trace_run(code, start_addr, false, &(struct trace_goal){.on_arrival = describe_at_site, .context = search}))
        return or_any_call && search->is_in_body && has_link(code->architecture) &&
               trace_run(code, start_addr, false,
                         &(struct trace_goal){.on_arrival = describe_at_first_call, .context = search});
    if (function || has_link(code->architecture) || search->rule->cfa_offset % X86_ALIGNMENT == 0)
        return true;
    *search->rule = (struct unwind_rule){0};
    return false;
}

static bool contradict(const struct unwind_rule *a, const struct unwind_rule *b) {
    int32_t a_slot = 0;
    int32_t b_slot = 0;
    return a->cfa_register == b->cfa_register && rule_slot(a, a->return_register, &a_slot) &&
           rule_slot(b, b->return_register, &b_slot) && a->cfa_offset + a_slot != b->cfa_offset + b_slot;
}

bool infer_rule(const struct code *code, const struct function_symbol *function, uint64_t elf_addr, bool interrupted,
                struct unwind_rule *rule) {
    struct search search = {code->architecture, elf_addr, rule, .is_in_body = !interrupted};
    struct trace_goal goal = {
        .on_arrival = note_body, .on_exit = on_exit_path, .context = &search, .function = function};
    if (!trace_run(code, elf_addr, !interrupted, &goal))
        return infer_from_start(code, function, true, &search);

    /* If the call never returns, what follows it is data or unrelated code. The way from the start does not pass it. */
    struct unwind_rule from_start = {0};
    search.rule = &from_start;
    if (!interrupted && infer_from_start(code, function, false, &search) && contradict(&from_start, rule))
        *rule = from_start;
    return true;
}
