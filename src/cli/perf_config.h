/* The settings in perf's configuration files, which perf-config(1) describes. */
#pragma once

#include <stdbool.h>

/* Reads $PERF_CONFIG, or else /etc/perfconfig and ~/.perfconfig. What is wrong in them gets a warning. */
void perf_config_load(void);

/* The last value of a setting, or NULL. It lives as long as the process. */
const char *perf_config_text(const char *section, const char *key);

/* The value of a setting, or OTHERWISE if it has none of that type. */
bool perf_config_flag(const char *section, const char *key, bool otherwise);
long perf_config_number(const char *section, const char *key, long otherwise);

/* Warns that the value of a setting is not used, as it is not what was EXPECTED. */
void perf_config_reject(const char *section, const char *key, const char *expected);
