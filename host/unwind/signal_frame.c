#include "host/unwind/signal_frame.h"

#include <string.h>

static void make_rule(const struct architecture *architecture, int32_t context_offset, struct unwind_rule *rule) {
    rule->kind = RULE_SIGNAL;
    rule->cfa_register = architecture->sp;
    rule->cfa_offset = context_offset;
    rule->return_register = architecture->pc;
    for (int word = 0; word < architecture->signal_context_words; word++)
        if (architecture->signal_context[word] != UNWIND_NO_REGISTER)
            rule_save(rule, architecture->signal_context[word], SAVED_AT_OFFSET, word * architecture->word_bytes);
}

bool signal_frame_find_rule(const struct code *code, uint64_t elf_addr, enum trampoline_part part,
                            struct unwind_rule *rule) {
    const struct architecture *architecture = code->architecture;
    for (const struct signal_trampoline *known = architecture->trampolines; known->code; known++) {
        size_t least_done = part == TRAMPOLINE_END ? known->code_bytes : 0;
        size_t most_done = part == TRAMPOLINE_INSIDE ? known->code_bytes - 1 : least_done;
        for (size_t done = least_done; done <= most_done; done += architecture->code_alignment) {
            struct cursor bytes = image_code(code->image, elf_addr - done);
            if (bytes.left >= known->code_bytes && memcmp(bytes.next, known->code, known->code_bytes) == 0) {
                make_rule(architecture, known->context_offset - (done ? known->popped_bytes : 0), rule);
                return true;
            }
        }
    }
    return false;
}
