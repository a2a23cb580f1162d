#include "agent/monitor/program_series.h"

#include <string.h>
#include <sys/resource.h>

#include "agent/proc/text_file.h"
#include "common/clock.h"
#include "common/memory.h"

enum {
    IO_AMOUNT_COUNT = AMOUNT_COUNT - AMOUNT_DISK_READ
};

static const char *const io_keys[IO_AMOUNT_COUNT] = {"read_bytes:", "write_bytes:", "rchar:", "wchar:"};

/* What one span's readings add up to. */
struct tally {
    struct amounts growth;
    uint64_t ended[AMOUNT_COUNT]; /* all that was counted for the members that are gone */
    bool has_io;
    uint64_t processes;
    uint64_t threads;
    uint64_t resident_bytes;
    uint64_t runnable;
    uint64_t switches;
};

void program_series_init(struct program_series *program, const char *root, uint32_t pid, bool is_child) {
    memset(program, 0, sizeof *program);
    family_init(&program->family, root, pid, is_child);
}

void program_series_deinit(struct program_series *program) {
    family_deinit(&program->family);
}

static void advance(uint64_t *latest, uint64_t now, uint64_t *sum) {
    struct running_total total = {true, *latest};
    uint64_t growth = 0;
    if (now == TEXT_NO_NUMBER || !running_total_step(&total, now, &growth))
        return;
    *latest = now;
    *sum += growth;
}

static void advance_all(struct amounts *latest, const struct amounts *now, struct tally *tally) {
    for (int i = 0; i < AMOUNT_COUNT; i++) {
        advance(&latest->own[i], now->own[i], &tally->growth.own[i]);
        advance(&latest->reaped[i], now->reaped[i], &tally->growth.reaped[i]);
    }
}

/* /proc rounds to ticks of 10 ms, which is a tenth of a short span. */
static uint64_t exact_cpu_ns(const struct family *family, uint32_t pid, uint64_t rounded_ns) {
    clockid_t clock = 0;
    uint64_t cpu_ns = *family->root || clock_getcpuclockid((pid_t)pid, &clock) != 0 ? 0 : clock_read_ns(clock);
    return cpu_ns ? cpu_ns : rounded_ns;
}

/* The kernel counts switches by thread, and shows nothing of those that have ended. */
static void read_threads(const char *root, struct member *member, struct tally *tally) {
    static const char *const keys[] = {"State:\tR", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"};
    struct pid_list threads = process_list_threads(root, member->pid);
    uint64_t *switches = memory_zeroed(threads.count, sizeof *switches);
    for (size_t i = 0; i < threads.count; i++) {
        size_t known = 0;
        if (pid_list_find(&member->threads, threads.ids[i], &known))
            switches[i] = member->thread_switches[known];
        uint64_t found[ARRAY_LENGTH(keys)];
        text_file_numbers(keys, ARRAY_LENGTH(keys), found, "%s/proc/%u/task/%u/status", root, member->pid,
                          threads.ids[i]);
        tally->runnable += found[0] != TEXT_NO_NUMBER;
        if (found[1] != TEXT_NO_NUMBER && found[2] != TEXT_NO_NUMBER)
            advance(&switches[i], found[1] + found[2], &tally->switches);
    }
    pid_list_deinit(&member->threads);
    free(member->thread_switches);
    member->threads = threads;
    member->thread_switches = switches;
}

static void read_member(const struct family *family, struct member *member, bool in_full, struct tally *tally) {
    struct task_status status;
    if (!process_read_status(family->root, member->pid, 0, &status) || status.start_ticks != member->start_ticks) {
        for (int i = 0; i < AMOUNT_COUNT; i++)
            tally->ended[i] += member->amounts.own[i] + member->amounts.reaped[i];
        member->pid = 0;
        return;
    }
    member->thread_count = status.thread_count;
    struct amounts now = member->amounts;
    uint64_t cpu_ns = exact_cpu_ns(family, member->pid, status.cpu_ns);
    if (cpu_ns > now.own[AMOUNT_CPU_NS])
        now.own[AMOUNT_CPU_NS] = cpu_ns;
    now.own[AMOUNT_FAULTS] = status.minor_faults + status.major_faults;
    now.own[AMOUNT_MAJOR_FAULTS] = status.major_faults;
    now.reaped[AMOUNT_CPU_NS] = status.reaped_cpu_ns;
    now.reaped[AMOUNT_FAULTS] = status.reaped_minor_faults + status.reaped_major_faults;
    now.reaped[AMOUNT_MAJOR_FAULTS] = status.reaped_major_faults;
    if (in_full) {
        text_file_numbers(io_keys, IO_AMOUNT_COUNT, &now.reaped[AMOUNT_DISK_READ], "%s/proc/%u/io", family->root,
                          member->pid);
        tally->has_io |= now.reaped[AMOUNT_READ] != TEXT_NO_NUMBER;
        read_threads(family->root, member, tally);
    }
    advance_all(&member->amounts, &now, tally);
    if (status.is_dead && status.thread_count <= 1)
        return;
    tally->processes++;
    tally->threads += status.thread_count;
    tally->resident_bytes += status.resident_bytes;
}

/* The agent reaps the program itself, and its orphans. */
static void read_agent(struct program_series *program, bool in_full, struct tally *tally) {
    struct rusage usage;
    struct amounts now = program->of_agent;
    if (getrusage(RUSAGE_CHILDREN, &usage) != 0)
        return;
    now.reaped[AMOUNT_CPU_NS] = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    now.reaped[AMOUNT_FAULTS] = (uint64_t)usage.ru_minflt + (uint64_t)usage.ru_majflt;
    now.reaped[AMOUNT_MAJOR_FAULTS] = (uint64_t)usage.ru_majflt;
    if (in_full && (!program->has_baseline || memcmp(&now, &program->of_agent, sizeof now) != 0)) {
        uint64_t own[IO_AMOUNT_COUNT];
        uint64_t all[IO_AMOUNT_COUNT];
        text_file_numbers(io_keys, IO_AMOUNT_COUNT, own, "/proc/self/task/%u/io", program->family.adopter_pid);
        text_file_numbers(io_keys, IO_AMOUNT_COUNT, all, "/proc/self/io");
        for (int i = 0; i < IO_AMOUNT_COUNT && own[i] <= all[i] && all[i] != TEXT_NO_NUMBER; i++) {
            now.reaped[AMOUNT_DISK_READ + i] = all[i] - own[i];
            tally->has_io |= program->has_baseline;
        }
    }
    advance_all(&program->of_agent, &now, tally);
}

static uint64_t take_up_to(uint64_t *from, uint64_t amount) {
    uint64_t taken = amount < *from ? amount : *from;
    *from -= taken;
    return taken;
}

/* A reaped child's whole life is added to its parent, and what was counted of it already has to come off. The parent
 * may have been read just before it reaped, so that waits for one more span; after that, nobody in the family did reap
 * it. */
static uint64_t settle(struct program_series *program, struct tally *tally, enum amount amount) {
    uint64_t reaped = tally->growth.reaped[amount];
    take_up_to(&reaped, program->unreaped[amount]);
    program->unreaped[amount] = tally->ended[amount] - take_up_to(&reaped, tally->ended[amount]);
    return tally->growth.own[amount] + reaped;
}

static void set_if(struct series *series, bool is_known, uint64_t value) {
    if (is_known)
        series_set(series, value);
}

static void set_io(struct program_series *program, struct tally *tally, struct series_table *table) {
    static const char *const names[IO_AMOUNT_COUNT] = {"disk.read", "disk.write", "io.read", "io.write"};
    for (int i = 0; i < IO_AMOUNT_COUNT; i++) {
        struct series *series = SERIES(table, AMOUNT_BYTES, "program.%s", names[i]);
        set_if(series, tally->has_io, settle(program, tally, (enum amount)(AMOUNT_DISK_READ + i)));
        if (tally->has_io)
            continue;
        if (access("/proc/self/io", F_OK) == 0)
            series_explain(series, "this user may not see the process's I/O", "use --sudo");
        else
            series_explain(series, "the target's kernel was built without CONFIG_TASK_IO_ACCOUNTING", NULL);
    }
}

void program_series_read(struct program_series *program, uint32_t last_pid, bool in_full, struct series_table *table) {
    struct family *family = &program->family;
    if (!last_pid || last_pid != program->last_pid)
        family_find_new(family);
    program->last_pid = last_pid;
    struct tally tally;
    memset(&tally, 0, sizeof tally);
    if (family->adopter_pid)
        read_agent(program, in_full, &tally);
    for (size_t i = 0; i < family->count; i++)
        read_member(family, &family->members[i], in_full, &tally);
    family_drop_ended(family);

    /* The last moments of a process that someone else reaped are unknown. */
    bool is_counted = family->count || family->adopter_pid;
    bool is_alive = tally.processes > 0;
    uint64_t cpu_ns = settle(program, &tally, AMOUNT_CPU_NS);
    program->cpu_ns += program->has_baseline ? cpu_ns : 0;
    program->has_baseline = true;
    set_if(SERIES(table, AMOUNT_CPU_NS, "program.cpu"), is_counted, cpu_ns);
    set_if(SERIES(table, LEVEL_BYTES, "program.memory"), is_alive, tally.resident_bytes);
    set_if(SERIES(table, LEVEL, "program.threads"), is_alive, tally.threads);
    set_if(SERIES(table, LEVEL, "program.processes"), is_alive, tally.processes);
    set_if(SERIES(table, AMOUNT, "program.page_faults"), is_counted, settle(program, &tally, AMOUNT_FAULTS));
    set_if(SERIES(table, AMOUNT, "program.page_faults.major"), is_counted,
           settle(program, &tally, AMOUNT_MAJOR_FAULTS));
    if (!in_full)
        return;
    set_if(SERIES(table, LEVEL, "program.run_queue"), is_alive, tally.runnable);
    set_if(SERIES(table, AMOUNT, "program.context_switches"), is_alive, tally.switches);
    set_io(program, &tally, table);
}
