#include "agent/monitor/sensor_series.h"

#include <limits.h>
#include <string.h>

#include "agent/proc/text_file.h"
#include "common/memory.h"

enum {
    FREEZING_MILLIKELVIN = 273150,
    /* Drivers report a sensor that is switched off as -273 degrees, -127 or 255. */
    COLDEST_MILLICELSIUS = -100000,
    HOTTEST_MILLICELSIUS = 200000,
};

struct sensor {
    char *path;
    char *kind;
    struct series *series;
};

void sensor_series_deinit(struct sensor_series *sensors) {
    for (size_t i = 0; i < sensors->count; i++) {
        free(sensors->sensors[i].path);
        free(sensors->sensors[i].kind);
    }
    free(sensors->sensors);
    memset(sensors, 0, sizeof *sensors);
}

/* Takes over `path`. */
static void add_sensor(struct sensor_series *sensors, const char *kind, char *path, struct series_table *table) {
    unsigned namesakes = 0;
    for (size_t i = 0; i < sensors->count; i++)
        namesakes += strcmp(sensors->sensors[i].kind, kind) == 0;
    struct sensor sensor = {path, memory_printf("%s", kind),
                            namesakes ? SERIES(table, LEVEL_MILLIKELVIN, "sensor.%s.%u", kind, namesakes + 1)
                                      : SERIES(table, LEVEL_MILLIKELVIN, "sensor.%s", kind)};
    series_explain(sensor.series, "the sensor gave no reading", NULL);
    sensors->sensors = memory_reserve(sensors->sensors, &sensors->capacity, sensors->count + 1, sizeof sensor);
    sensors->sensors[sensors->count++] = sensor;
}

static void search(struct sensor_series *sensors, const char *root, struct series_table *table) {
    CLEANUP(name_list_deinit) struct name_list zones = name_list_read("%s/sys/class/thermal", root);
    for (size_t i = 0; i < zones.count; i++) {
        AUTO_FREE char *kind = text_file_line("%s/sys/class/thermal/%s/type", root, zones.names[i]);
        if (kind && strncmp(zones.names[i], "thermal_zone", strlen("thermal_zone")) == 0)
            add_sensor(sensors, kind, memory_printf("%s/sys/class/thermal/%s/temp", root, zones.names[i]), table);
    }
    CLEANUP(name_list_deinit) struct name_list chips = name_list_read("%s/sys/class/hwmon", root);
    for (size_t i = 0; i < chips.count; i++) {
        AUTO_FREE char *kind = text_file_line("%s/sys/class/hwmon/%s/name", root, chips.names[i]);
        if (kind && (strcmp(kind, "coretemp") == 0 || strcmp(kind, "k10temp") == 0))
            add_sensor(sensors, kind, memory_printf("%s/sys/class/hwmon/%s/temp1_input", root, chips.names[i]), table);
    }
}

void sensor_series_read(struct sensor_series *sensors, const char *root, struct series_table *table) {
    struct series *hottest = SERIES(table, LEVEL_MILLIKELVIN, "system.temperature");
    if (!sensors->has_searched) {
        sensors->has_searched = true;
        search(sensors, root, table);
        series_explain(hottest, "the target shows no temperature sensor that works", NULL);
    }
    long long highest = LLONG_MIN;
    for (size_t i = 0; i < sensors->count; i++) {
        long long millicelsius = text_file_number(LLONG_MIN, "%s", sensors->sensors[i].path);
        if (millicelsius < COLDEST_MILLICELSIUS || millicelsius > HOTTEST_MILLICELSIUS)
            continue;
        series_set(sensors->sensors[i].series, (uint64_t)(millicelsius + FREEZING_MILLIKELVIN));
        highest = millicelsius > highest ? millicelsius : highest;
        series_set(hottest, (uint64_t)(highest + FREEZING_MILLIKELVIN));
    }
}
