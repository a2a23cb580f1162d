/* The text summary's lines on a program's tasks and frames. */
#pragma once

#include "host/render/text_summary_page.h"

/* Adds nothing if there are none. */
void page_add_tasks(const struct page *page);
