#include "agent/repetition.h"

#include "common/clock.h"

static void send_run_end(struct repetition *repetition, const struct program *program, uint64_t elapsed_ns,
                         struct outbox *outbox) {
    Hp__RunEnd end = HP__RUN_END__INIT;
    end.planned_runs = repetition->planned_runs;
    end.elapsed_ns = elapsed_ns;
    if (repetition->is_all_sampled) {
        end.user_ns = program->user_ns - repetition->user_ns;
        end.system_ns = program->system_ns - repetition->system_ns;
    }
    repetition->user_ns = program->user_ns;
    repetition->system_ns = program->system_ns;
    Hp__AgentRecord record = HP__AGENT_RECORD__INIT;
    record.body_case = HP__AGENT_RECORD__BODY_RUN_END;
    record.run_end = &end;
    outbox_add_record(outbox, &record);
}

struct error *repetition_advance(struct repetition *repetition, struct program *program, struct collector *collector,
                                 struct outbox *outbox) {
    if (!repetition->planned_runs)
        return NULL;
    uint64_t elapsed_ns = clock_now_ns() - program->release_ns;
    TRY(collector_send_counts(collector));
    repetition->is_all_sampled &= !collector_was_paused(collector);
    send_run_end(repetition, program, elapsed_ns, outbox);
    if (++repetition->ended_runs == repetition->planned_runs)
        return NULL;
    if (program->wait_status != 0) {
        AUTO_FREE char *message = memory_printf("run %u of %u failed, so no more were started", repetition->ended_runs,
                                                repetition->planned_runs);
        outbox_add_notice(outbox, message, "--repeat needs a program that exits with status 0");
        return NULL;
    }
    collector_expect_child(collector);
    TRY(program_release(program));
    collector_follow_child(collector, program->pid);
    return NULL;
}
