/* The proleptic Gregorian calendar. Day 0 is 1970-01-01. */
#pragma once

#include <stdint.h>

enum { MT_SECOND_MICROS = 1000000, MT_DAY_SECONDS = 86400 };

typedef struct {
    int64_t year;
    int month, day; /* From 1. */
} mt_date;

/* The divisor is positive. */
static inline int64_t mt_floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t mt_floor_remainder(int64_t value, int64_t divisor)
{
    return value % divisor + (value % divisor < 0 ? divisor : 0);
}

/* Months outside 1 to 12 run over into other years. */
static inline int64_t mt_month_start(int64_t year, int64_t month)
{
    /* Years that start in March have their leap day last. */
    int64_t since_march = mt_floor_remainder(month - 3, 12);
    year += mt_floor_divide(month - 3, 12);
    int64_t leap_days =
        mt_floor_divide(year, 4) - mt_floor_divide(year, 100) + mt_floor_divide(year, 400);
    return year * 365 + leap_days + (153 * since_march + 2) / 5 - 719468;
}

static inline mt_date mt_date_of_day(int64_t day)
{
    /* 400 years have 4,800 months and 146,097 days, so the guess is at most a month out. */
    int64_t months = mt_floor_divide(day * 4800, 146097) + 1;
    while (mt_month_start(1970, months + 1) > day)
        months--;
    return (mt_date){.year = 1970 + mt_floor_divide(months, 12),
                     .month = (int)mt_floor_remainder(months, 12) + 1,
                     .day = (int)(day - mt_month_start(1970, months + 1)) + 1};
}
