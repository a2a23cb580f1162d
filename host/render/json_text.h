/* Text from a target or a recording as a JSON string, for writers that make no table. */
#pragma once

/* In quotes and in ASCII, as --format=json has it. The result is malloc'ed. */
char *json_text_quote(const char *text);
