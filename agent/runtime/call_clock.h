/* The hooks' clock. It tells the samples' time, but where the kernel takes that from the CPU's cycle counter, it reads
 * the counter itself, which is some three times as quick.
 *
 * It goes by the counter only for a third of a millisecond or so after each real reading, so no error adds up. Two of
 * its times may still be out of order by a few nanoseconds. */
#pragma once

#include "agent/runtime/system.h"

/* One thread's. Zeroed, it is ready. */
struct call_clock {
    uint64_t valid_cycles; /* for how long after the reading the rate may be used */
    uint64_t read_cycles;
    uint64_t read_ns;      /* 0 if there is no reading */
    uint64_t ns_per_cycle; /* with CALL_CLOCK_FRACTION_BITS */
};

#ifdef __x86_64__

enum {
    CALL_CLOCK_FRACTION_BITS = 32
};

/* Takes a real reading, and returns it. */
uint64_t call_clock_align(struct call_clock *clock);

static inline uint64_t call_clock_now_ns(struct call_clock *clock) {
    if (__builtin_expect(clock->valid_cycles != 0, 1)) {
        uint64_t cycles = __builtin_ia32_rdtsc() - clock->read_cycles;
        if (__builtin_expect(cycles < clock->valid_cycles, 1))
            return clock->read_ns + (cycles * clock->ns_per_cycle >> CALL_CLOCK_FRACTION_BITS);
    }
    return call_clock_align(clock);
}

#else

static inline uint64_t call_clock_now_ns(struct call_clock *clock) {
    (void)clock;
    return system_now_ns();
}

#endif
