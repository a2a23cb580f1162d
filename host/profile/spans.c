#include "host/profile/spans.h"

#include <glib.h>

uint32_t first_pause_after(const struct profile *profile, uint64_t time_ns) {
    uint32_t low = 0;
    for (uint32_t high = profile->pauses.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (profile->pauses.at[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool is_paused_at(const struct profile *profile, uint64_t time_ns) {
    uint32_t index = first_pause_after(profile, time_ns);
    return index < profile->pauses.count && profile->pauses.at[index].begin_ns <= time_ns;
}

static uint64_t paused_until(const struct profile *profile, uint64_t time_ns) {
    const struct profile_pause *pause =
        &profile->pauses.at[MIN(first_pause_after(profile, time_ns), profile->pauses.count - 1)];
    return pause->earlier_ns + CLAMP(time_ns, pause->begin_ns, pause->end_ns) - pause->begin_ns;
}

uint64_t paused_ns_between(const struct profile *profile, uint64_t from_ns, uint64_t to_ns) {
    return profile->pauses.count && from_ns < to_ns ? paused_until(profile, to_ns) - paused_until(profile, from_ns) : 0;
}
