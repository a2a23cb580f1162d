/* What a program writes to the terminal while the live view covers it. It is held until the next frame, and then goes
 * to the normal screen, so it piles up neither in memory nor in a file. Zeroed, it is empty. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "host/render/text_style.h"

struct held_output {
    GString *bytes;
    char *last_line; /* that had any text, without its colours; or NULL */
};

void held_output_deinit(struct held_output *output);

/* Returns whether so much is held that it should be taken now. */
bool held_output_add(struct held_output *output, const void *bytes, size_t size);

/* Takes the whole lines, or with `to_the_end` all, as g_malloc'ed text that keeps its tabs and colours and can do
 * nothing else to a terminal. */
char *held_output_take(struct held_output *output, const struct text_style *style, bool to_the_end);
