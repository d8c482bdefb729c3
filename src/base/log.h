/* Lines on standard error. Thread-safe. */
#pragma once

#include "base/error.h"

#define MT_LOG_LEVELS "debug info warning error"
typedef enum { MT_LOG_DEBUG, MT_LOG_INFO, MT_LOG_WARNING, MT_LOG_ERROR } mt_log_level;

/* Lines below the level are dropped. It starts at MT_LOG_WARNING, and as text. */
void mt_log_configure(mt_log_level level, bool json);
bool mt_log_is_json(void);
void mt_log(mt_log_level level, const char *format, ...) MT_PRINTF(2);
