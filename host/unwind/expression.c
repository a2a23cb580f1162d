#include "host/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 128, /* compilers write a dozen operations at most, and no loops */
};

/* As with a cursor, a failure sticks, and is checked once per operation. */
struct machine {
    struct frame_state *state;
    uint64_t stack[MAX_DEPTH];
    unsigned depth;
    bool failed;
};

static void push(struct machine *machine, uint64_t value) {
    if (machine->depth == MAX_DEPTH)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = frame_state_wrap(machine->state, value);
}

static uint64_t peek(struct machine *machine, uint64_t below_top) {
    if (below_top < machine->depth)
        return machine->stack[machine->depth - 1 - below_top];
    machine->failed = true;
    return 0;
}

static uint64_t pop(struct machine *machine) {
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static int64_t as_signed(const struct machine *machine, uint64_t value) {
    return machine->state->architecture->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset) {
    uint64_t value = 0;
    machine->failed |= !frame_state_register(machine->state, number, &value);
    push(machine, value + offset);
}

static void dereference(struct machine *machine, uint64_t bytes) {
    uint64_t runtime_addr = pop(machine);
    unsigned word_bytes = machine->state->architecture->word_bytes;
    uint64_t within = runtime_addr % word_bytes;
    uint64_t word = 0;
    if (bytes == 0 || bytes > word_bytes - within || !frame_state_memory(machine->state, runtime_addr - within, &word))
        machine->failed = true;
    else
        push(machine, word >> 8 * within & UINT64_MAX >> (64 - 8 * bytes));
}

static bool compare(unsigned atom, int64_t a, int64_t b) {
    switch (atom) {
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return a < b;
    case DW_OP_le:
        return a <= b;
    case DW_OP_gt:
        return a > b;
    default:
        return a >= b;
    }
}

static uint64_t combine(struct machine *machine, unsigned atom, uint64_t a, uint64_t b) {
    int64_t signed_a = as_signed(machine, a);
    int64_t signed_b = as_signed(machine, b);
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> (b < 64 ? b : 63));
    case DW_OP_eq ... DW_OP_ne:
        return compare(atom, signed_a, signed_b);
    case DW_OP_div:
        if (b)
            return signed_b == -1 ? 0 - a : (uint64_t)(signed_a / signed_b);
        break;
    case DW_OP_mod:
        if (b)
            return a % b;
        break;
    default:
        break;
    }
    machine->failed = true;
    return 0;
}

/* Moves the top entry under the `count - 1` below it. */
static void rotate(struct machine *machine, unsigned count) {
    uint64_t top = peek(machine, 0);
    peek(machine, count - 1);
    if (machine->failed)
        return;
    for (unsigned i = 1; i < count; i++)
        machine->stack[machine->depth - i] = machine->stack[machine->depth - i - 1];
    machine->stack[machine->depth - count] = top;
}

static bool apply_stack_operation(struct machine *machine, const Dwarf_Op *op) {
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, op->atom - DW_OP_lit0);
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        push(machine, op->number);
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(machine, op->atom - DW_OP_breg0, op->number);
        return true;
    case DW_OP_bregx:
        push_register(machine, op->number, op->number2);
        return true;
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        push(machine, peek(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
        return true;
    case DW_OP_drop:
        pop(machine);
        return true;
    case DW_OP_swap:
    case DW_OP_rot:
        rotate(machine, op->atom == DW_OP_swap ? 2 : 3);
        return true;
    case DW_OP_nop:
    case DW_OP_stack_value:
        return true;
    default:
        return false;
    }
}

static void apply_arithmetic(struct machine *machine, const Dwarf_Op *op) {
    if (op->atom == DW_OP_deref || op->atom == DW_OP_deref_size) {
        dereference(machine, op->atom == DW_OP_deref ? machine->state->architecture->word_bytes : op->number);
        return;
    }
    uint64_t top = pop(machine);
    if (op->atom == DW_OP_plus_uconst)
        push(machine, top + op->number);
    else if (op->atom == DW_OP_neg || op->atom == DW_OP_abs)
        push(machine, op->atom == DW_OP_neg || as_signed(machine, top) < 0 ? 0 - top : top);
    else if (op->atom == DW_OP_not)
        push(machine, ~top);
    else
        push(machine, combine(machine, op->atom, pop(machine), top));
}

/* A branch counts bytes from its own end. One that lands past the last operation ends the expression. */
static size_t branch_target(struct machine *machine, const struct expression *expression, const Dwarf_Op *branch) {
    int64_t target = (int64_t)branch->offset + 3 + (int16_t)branch->number;
    for (size_t i = 0; i < expression->count; i++) {
        /* libdw puts in a DW_OP_call_frame_cfa of its own, which has no place in the bytes. */
        if (expression->ops[i].atom != DW_OP_call_frame_cfa && (int64_t)expression->ops[i].offset >= target) {
            machine->failed |= (int64_t)expression->ops[i].offset != target;
            return i;
        }
    }
    return expression->count;
}

bool expression_evaluate(const struct expression *expression, struct frame_state *state, const uint64_t *cfa,
                         uint64_t *result) {
    struct machine machine = {.state = state, .failed = expression->count > MAX_STEPS};
    size_t next = 0;
    for (unsigned steps = 0; next < expression->count && !machine.failed; steps++) {
        const Dwarf_Op *op = &expression->ops[next++];
        if (steps == MAX_STEPS || (op->atom == DW_OP_call_frame_cfa && !cfa))
            return false;
        if (op->atom == DW_OP_call_frame_cfa) {
            push(&machine, *cfa);
        } else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
            if (op->atom == DW_OP_skip || pop(&machine))
                next = branch_target(&machine, expression, op);
        } else if (!apply_stack_operation(&machine, op)) {
            apply_arithmetic(&machine, op);
        }
    }
    *result = pop(&machine);
    return !machine.failed;
}

bool expression_gives_value(const struct expression *expression) {
    return expression->count > 0 && expression->ops[expression->count - 1].atom == DW_OP_stack_value;
}
