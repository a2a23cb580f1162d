/* One HTML file that needs no other: the scripts and styles of host/render/page/, and tables for them to show.
 *
 * Nothing from a recording is ever markup. It is all in the packed tables, apart from the escaped title. */
#pragma once

#include <stdio.h>

#include "host/report/bundle.h"

/* How every page starts, by which one can be told from a file of the user's. */
#define HTML_SIGNATURE "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"hostprof\">\n"

/* `entry` is the module that the page runs, such as "page/main.js". Write errors are left for ferror. */
struct bundle *html_open(FILE *out, const char *title, const char *entry);

/* Ends the page, and frees the bundle. */
void html_close(struct bundle *bundle);
