/* The command line of `hostprof`, `hostprof record` and `hostprof top`, checked and turned into a request. */
#pragma once

#include "host/capture/request.h"
#include "host/cli/page_options.h"
#include "host/cli/settings.h"

struct record_options;

/* Gives no options if it printed the help. `command` is one of the three, as typed. Borrows `argv`. */
MUST_USE struct error *record_options_parse(const char *command, const char *summary, int argc, char **argv,
                                            struct record_options **options);
void record_options_destroy(struct record_options *options);
DEFINE_AUTO(record_options)

/* Lasts as long as `options`. */
struct capture_request record_options_request(const struct record_options *options);

struct page_options record_options_page(const struct record_options *options);
const struct settings *record_options_settings(const struct record_options *options);

/* Of `hostprof top`, as typed; or NULL. */
const char *record_options_view(const struct record_options *options);
