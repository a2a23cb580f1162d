/* One thread's coded snapshots. Whatever decodes must keep the limits, and come back the same through the encoder. */
#include "tests/fuzz/fuzzer.h"

#include "common/stack_codec.h"

static void assert_same_chain(const struct call_chain *a, const struct call_chain *b) {
    g_assert_cmpuint(a->count, <=, SNAPSHOT_MAX_CHAIN);
    g_assert_cmpmem(a->addrs, a->count * sizeof *a->addrs, b->addrs, b->count * sizeof *b->addrs);
}

static void assert_same(const struct stack_snapshot *a, const struct stack_snapshot *b) {
    g_assert_true(a->word_bytes == b->word_bytes && a->regs_mask == b->regs_mask && a->shortened == b->shortened);
    g_assert_true(a->stack_addr == b->stack_addr && a->stack_bytes == b->stack_bytes);
    g_assert_cmpmem(a->regs, sizeof a->regs, b->regs, sizeof b->regs);
    g_assert_cmpmem(a->words, a->word_count * sizeof *a->words, b->words, b->word_count * sizeof *b->words);
    assert_same_chain(&a->user_chain, &b->user_chain);
    assert_same_chain(&a->kernel_chain, &b->kernel_chain);
    for (uint32_t i = 0; i < a->word_count; i++)
        g_assert_true(a->words[i].runtime_addr - a->stack_addr < a->stack_bytes &&
                      (!i || a->words[i].runtime_addr < a->words[i - 1].runtime_addr));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(stack_history_deinit) struct stack_history given = {0};
    CLEANUP(stack_history_deinit) struct stack_history encoder = {0};
    CLEANUP(stack_history_deinit) struct stack_history decoder = {0};
    CLEANUP(buffer_deinit) struct buffer coded = {0};
    for (struct cursor in = cursor_over(data, size); in.left && succeeded(stack_decode(&given, &in));) {
        coded.size = 0;
        stack_encode(&encoder, &given.latest, &coded);
        struct cursor again = cursor_over(coded.data, coded.size);
        g_assert_true(succeeded(stack_decode(&decoder, &again)) && !again.left);
        assert_same(&given.latest, &decoder.latest);
    }
    return 0;
}
