/* The page's tables that say where in the listed code each sample fell, and through which calls it came. */
#pragma once

#include "host/code/asm_listing.h"
#include "host/code/source_listing.h"
#include "host/page_data/page_data.h"

void page_data_add_code_samples(const struct page_data *page, const struct frame_heat *heat,
                                const struct source_listing *source, const struct asm_listing *code);
