/* Every event name that the target knows, whether or not it opens. Tracepoints, of which there are thousands, and raw
 * codes are left out. */
#pragma once

#include "agent/perf/pmu.h"

/* Lasts for the call only. */
struct catalog_entry {
    const char *name;   /* as event_name_parse takes it */
    const char *source; /* "software", "generic", or a PMU's name in sysfs or in libpfm4 */
    const char *description;
    const struct pmu *pmu; /* for an event of sysfs; else NULL */
};

typedef void catalog_callback(void *context, const struct catalog_entry *entry);

void event_catalog_list(const struct pmu_list *pmus, catalog_callback *callback, void *context);

/* The names nearest to a mistyped one, among the catalog's and `others`, as a list to be freed; NULL if none is near.
 */
char *event_catalog_near_names(const struct pmu_list *pmus, const char *const *others, size_t other_count,
                               const char *typed);
