#include "agent/runtime/call_clock.h"

#include "agent/runtime/attachment.h"

#ifdef __x86_64__

enum {
    MAX_VALID_CYCLES = 1 << 20,
    MAX_READING_CYCLES = 1000, /* one that took longer was interrupted, and says too little about the counter */
};

/* A signal handler may jump out of this, so each store leaves the clock usable. */
uint64_t call_clock_align(struct call_clock *clock) {
    if (!runtime_shared->clock_is_cycle_counter)
        return system_now_ns();
    uint64_t before_cycles = __builtin_ia32_rdtsc();
    uint64_t now_ns = system_now_ns();
    uint64_t now_cycles = __builtin_ia32_rdtsc();
    if (now_cycles - before_cycles > MAX_READING_CYCLES)
        return now_ns;

    volatile struct call_clock *in_order = clock;
    uint64_t earlier_ns = clock->read_ns;
    int64_t cycles = (int64_t)(now_cycles - clock->read_cycles);
    in_order->valid_cycles = 0;
    in_order->read_ns = 0;
    in_order->read_cycles = now_cycles;
    in_order->read_ns = now_ns;
    if (earlier_ns && cycles > 0) {
        double rate = (double)(int64_t)(now_ns - earlier_ns) / (double)cycles;
        in_order->ns_per_cycle = (uint64_t)(int64_t)(rate * (double)(INT64_C(1) << CALL_CLOCK_FRACTION_BITS));
        /* A rate is good for about as long as it was measured. */
        in_order->valid_cycles = cycles < MAX_VALID_CYCLES / 2 ? (uint64_t)cycles * 2 : MAX_VALID_CYCLES;
    }
    return now_ns;
}

#endif
