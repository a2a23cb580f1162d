/* The summary as one screen of text. */
#pragma once

#include "host/render/text_style.h"
#include "host/report/summary.h"

/* `report_command` is what a user types to report on this recording again. Returns g_malloc'ed text. */
char *text_summary(const struct summary *summary, const struct text_style *style, const char *report_command);
