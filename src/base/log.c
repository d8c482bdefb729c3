#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

static atomic_int lowest_level = MT_LOG_WARNING;

void mt_log_set_level(mt_log_level level)
{
    lowest_level = level;
}

void mt_log(mt_log_level level, const char *format, ...)
{
    if ((int)level < lowest_level)
        return;
    char raw[4096], line[sizeof raw];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    mt_text_printable(mt_text(raw), line, sizeof line);
    fprintf(stderr, "mtable: %s%s\n", level == MT_LOG_WARNING ? "warning: " : "", line);
}
