/* The parts of the text summary about CPU usage and waits. */
#pragma once

#include "host/render/text_summary_page.h"

/* Average usage, the histogram of busy CPUs, and spin time if there was any. */
void page_add_usage(const struct page *page);

/* What a threading run found, and then its longest waits, as many as `lines` in all allow. */
void page_add_waits(const struct page *page, unsigned lines);
