#include "host/analysis/thread_activity.h"

#include <glib.h>

struct thread_position {
    uint64_t since_ns;
    enum thread_state state;
    bool has_switched;
};

static void follow_switch(const struct selection *selection, const struct profile_switch *change,
                          struct thread_position *position, struct thread_activity *activity) {
    /* A thread whose first switch takes it off the CPU was on it. If that switch puts it on, why it was off is not
     * recorded. */
    if (!position->has_switched)
        position->state = change->state == THREAD_RUNNING ? THREAD_OFF_CPU : THREAD_RUNNING;
    uint64_t time_ns = MAX(change->time_ns, position->since_ns);
    activity->state_ns[position->state] += selection_thread_ns(selection, change->thread, position->since_ns, time_ns);
    if (change->state != THREAD_RUNNING && time_ns >= selection->from_ns && time_ns < selection->to_ns &&
        selection_in_task(selection, change->thread, time_ns) && !is_paused_at(selection->profile, time_ns))
        activity->switches++;
    if (change->state == THREAD_OFF_CPU)
        activity->has_reasons = false;
    activity->is_known = true;
    *position = (struct thread_position){time_ns, change->state, true};
}

struct thread_activity *thread_activity_measure(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    struct thread_activity *activities = g_new0(struct thread_activity, (size_t)profile->threads.count + 1);
    g_autofree struct thread_position *positions = g_new0(struct thread_position, (size_t)profile->threads.count + 1);
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        activities[i].has_reasons = true;
        positions[i] = (struct thread_position){.since_ns = profile->threads.at[i].start_ns, .state = THREAD_RUNNING};
    }
    /* One lost switch can turn seconds of sleep into seconds of running, and nothing says whose it was. */
    if (!profile->run.switches_recorded || profile->run.lost_switches)
        return activities;

    for (uint32_t i = 0; i < profile->switches.count; i++) {
        const struct profile_switch *change = &profile->switches.at[i];
        follow_switch(selection, change, &positions[change->thread], &activities[change->thread]);
    }
    /* A thread that never switched ran throughout if it has a sample. Without one, there is no telling. */
    for (uint32_t i = 0; i < profile->samples.count; i++)
        activities[profile->samples.at[i].thread].is_known = true;
    for (uint32_t i = 0; i < profile->threads.count; i++)
        activities[i].state_ns[positions[i].state] +=
            selection_thread_ns(selection, i, positions[i].since_ns, profile->threads.at[i].end_ns);
    return activities;
}
