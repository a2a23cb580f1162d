#include "host/report/quantity.h"

#include <glib.h>
#include <inttypes.h>

struct quantity quantity_count(uint64_t count) {
    char digits[24];
    int length = g_snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct quantity quantity = {0};
    char *out = quantity.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return quantity;
}

struct quantity quantity_seconds(double seconds) {
    struct quantity quantity;
    g_snprintf(quantity.text, sizeof(quantity.text), "%.3f s", seconds);
    return quantity;
}

struct quantity quantity_percent(double percent) {
    if (percent > 0 && percent < 0.05)
        return (struct quantity){"<0.1%"};
    struct quantity quantity;
    g_snprintf(quantity.text, sizeof(quantity.text), "%.1f%%", percent < 100 ? MIN(percent, 99.9) : percent);
    return quantity;
}
