#include "agent/monitor/memory_series.h"

#include <stdio.h>

#include "agent/proc/text_file.h"
#include "common/memory.h"

void memory_series_read(const char *root, struct series_table *table) {
    enum {
        TOTAL,
        FREE,
        AVAILABLE,
        BUFFERS,
        CACHED,
        SWAP_TOTAL,
        SWAP_FREE,
        KEY_COUNT
    };
    static const char *const keys[KEY_COUNT] = {
        "MemTotal:", "MemFree:", "MemAvailable:", "Buffers:", "Cached:", "SwapTotal:", "SwapFree:"};
    uint64_t kb[KEY_COUNT];
    text_file_numbers(keys, KEY_COUNT, kb, "%s/proc/meminfo", root);
    struct series *used = SERIES(table, LEVEL_BYTES, "system.memory");
    struct series *available = SERIES(table, LEVEL_BYTES, "system.memory.available");
    struct series *swap = SERIES(table, LEVEL_BYTES, "system.swap");

    /* Linux before 3.14 makes no estimate of its own. */
    if (kb[AVAILABLE] == TEXT_NO_NUMBER && kb[CACHED] != TEXT_NO_NUMBER)
        kb[AVAILABLE] = kb[FREE] + kb[BUFFERS] + kb[CACHED];
    if (kb[TOTAL] != TEXT_NO_NUMBER && kb[AVAILABLE] <= kb[TOTAL]) {
        series_set(used, (kb[TOTAL] - kb[AVAILABLE]) << 10);
        series_set(available, kb[AVAILABLE] << 10);
    }
    if (!kb[SWAP_TOTAL] || kb[SWAP_TOTAL] == TEXT_NO_NUMBER)
        series_explain(swap, "the target has no swap space", NULL);
    else if (kb[SWAP_FREE] <= kb[SWAP_TOTAL])
        series_set(swap, (kb[SWAP_TOTAL] - kb[SWAP_FREE]) << 10);
}

void memory_series_read_faults(const char *root, struct series_table *table) {
    static const char *const keys[] = {"pgfault ", "pgmajfault "};
    static const char *const names[] = {"system.page_faults", "system.page_faults.major"};
    uint64_t totals[ARRAY_LENGTH(keys)];
    text_file_numbers(keys, ARRAY_LENGTH(keys), totals, "%s/proc/vmstat", root);
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        struct series *series = SERIES(table, AMOUNT, "%s", names[i]);
        if (totals[i] == TEXT_NO_NUMBER)
            series_explain(series, "the target's kernel was built without CONFIG_VM_EVENT_COUNTERS", NULL);
        else
            series_set_growth(series, totals[i]);
    }
}

uint32_t memory_series_read_threads(const char *root, struct series_table *table) {
    struct series *series = SERIES(table, LEVEL, "system.threads");
    AUTO_FREE char *line = text_file_line("%s/proc/loadavg", root);
    unsigned threads = 0;
    unsigned last_pid = 0;
    if (line && sscanf(line, "%*s %*s %*s %*u/%u %u", &threads, &last_pid) == 2)
        series_set(series, threads);
    return last_pid;
}
