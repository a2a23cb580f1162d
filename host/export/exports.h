/* The formats that hand a selection's samples to other tools. They need more of it than a table holds.
 *
 * Each writes as it goes to a stream that it does not own. The caller finds a write error with ferror. */
#pragma once

#include <stdio.h>

#include "host/analysis/selection.h"

/* A gzipped profile for `go tool pprof`, Pyroscope and Parca. */
void export_pprof(const struct selection *selection, FILE *out);

/* Chrome's trace event JSON, for Perfetto. */
void export_trace(const struct selection *selection, FILE *out);
