/* The parts of the text summary that come from counters. Each adds nothing if it has nothing to say. */
#pragma once

#include <stdbool.h>

#include "host/render/text_summary_page.h"

/* The whole run's figures in at most two lines, or why there are none. Returns whether one that it shows is flagged. */
bool page_add_counters(const struct page *page);

/* These two end with the explanations of their flags, and a blank line. */
void page_add_snapshot(const struct page *page);
void page_add_verdicts(const struct page *page);

/* How far the metrics of a hardware analysis can be trusted. */
void page_add_metric_notes(const struct page *page);

void page_add_next_analyses(const struct page *page);
