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

uint64_t paused_ns_between(const struct profile *profile, uint64_t from_ns, uint64_t to_ns) {
    uint64_t total_ns = 0;
    for (uint32_t i = first_pause_after(profile, from_ns);
         from_ns < to_ns && i < profile->pauses.count && profile->pauses.at[i].begin_ns < to_ns; i++)
        total_ns += MIN(profile->pauses.at[i].end_ns, to_ns) - MAX(profile->pauses.at[i].begin_ns, from_ns);
    return total_ns;
}
