/* The records that the host itself adds to a recording. */
#pragma once

#include "host/capture/request.h"
#include "host/recording/writer.h"

/* `subject` is NULL to take it from the request. Of several Run records, the last holds. */
MUST_USE struct error *host_records_add_run(struct recording_writer *writer, const struct capture_request *request,
                                            const char *subject);

MUST_USE struct error *host_records_add_copy(struct recording_writer *writer, Hp__HostCopy *copy);

MUST_USE struct error *host_records_add_choice(struct recording_writer *writer, Hp__MetricChoice *choice);

MUST_USE struct error *host_records_add_notice(struct recording_writer *writer, const char *message,
                                               const char *remedy);

/* `failure` is empty if the agent finished. */
MUST_USE struct error *host_records_add_closing(struct recording_writer *writer, const char *failure);
