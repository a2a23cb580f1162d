/* Words of the commands that reports offer for pasting. */
#pragma once

#include <glib.h>

/* Appends `word`, quoted only if a shell would change it. Bytes that a terminal cannot show go in $'...'. */
void shell_word_append(GString *command, const char *word);
