#include "host/render/formats.h"

const struct format formats[] = {
    {"text", text_open, .is_for_people = true, .takes_view = true},
    {"csv", csv_open, .takes_view = true},
    {"json", json_open, .takes_view = true},
    {"folded", folded_open, .takes_view = false},
    {"html", .is_page = true},
    {"pprof", .is_binary = true},
    {"trace", .takes_view = false},
};

const size_t format_count = ARRAY_LENGTH(formats);
