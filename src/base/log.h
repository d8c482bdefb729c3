/* Lines on standard error. Thread-safe. */
#pragma once

#include "base/error.h"

typedef enum { MT_LOG_INFO, MT_LOG_WARNING } mt_log_level;

/* Lines below this level are dropped. It starts at MT_LOG_WARNING. */
void mt_log_set_level(mt_log_level level);
void mt_log(mt_log_level level, const char *format, ...) MT_PRINTF(2);
