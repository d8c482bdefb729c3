#include "model/timestamp.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/timestamp_calendar.h"
#include "model/timestamp_scan.h"

static const int64_t DAY_MICROS = (int64_t)MT_DAY_SECONDS * MT_SECOND_MICROS;

static int64_t scan_day(mt_cursor *text)
{
    int64_t year = mt_scan_number(text, 4, 4, 9999);
    mt_scan_expect(text, '-');
    int64_t month = mt_scan_number(text, 2, 2, 12);
    mt_scan_expect(text, '-');
    int64_t first = mt_month_start(year, month);
    int64_t day = mt_scan_number(text, 2, 2, mt_month_start(year, month + 1) - first);
    if (!month || !day)
        text->bad = true;
    return first + day - 1;
}

static int64_t scan_time_of_day(mt_cursor *text)
{
    int64_t seconds = mt_scan_number(text, 2, 2, 23);
    for (int part = 0; part < 2; part++) {
        mt_scan_expect(text, ':');
        seconds = seconds * 60 + mt_scan_number(text, 2, 2, 59);
    }
    return seconds;
}

/* Digits past the sixth are dropped. */
static int64_t scan_fraction(mt_cursor *text)
{
    int64_t micros = 0, unit = MT_SECOND_MICROS;
    do {
        unit /= 10;
        micros += unit * mt_scan_number(text, 1, 1, 9);
    } while (mt_scan_at_digit(text));
    return micros;
}

static int64_t scan_offset(mt_cursor *text)
{
    if (mt_scan_accept(text, 'Z'))
        return 0;
    bool west = mt_scan_accept(text, '-');
    if (!west)
        mt_scan_expect(text, '+');
    int64_t minutes = mt_scan_number(text, 2, 2, 99) * 60;
    if (mt_scan_accept(text, ':'))
        minutes += mt_scan_number(text, 2, 2, 59);
    if (minutes > (west ? 12 : 14) * 60)
        text->bad = true;
    return minutes * (west ? -60 : 60);
}

mt_code mt_timestamp_parse(mt_bytes text, const mt_zone *zone, int64_t *micros, mt_err *err)
{
    mt_cursor rest = mt_cursor_over(text);
    int64_t local = scan_day(&rest) * MT_DAY_SECONDS;
    if (!mt_scan_accept(&rest, ' '))
        mt_scan_expect(&rest, 'T');
    local += scan_time_of_day(&rest);
    int64_t fraction = mt_scan_accept(&rest, '.') ? scan_fraction(&rest) : 0;
    /* Two look-ups settle a skipped or repeated local time the way Go, and so Milvus, does. */
    int64_t offset =
        rest.left ? scan_offset(&rest) : mt_zone_offset(zone, local - mt_zone_offset(zone, local));
    if (rest.bad || rest.left)
        return mt_fail(err, MT_EPARAM,
                       "invalid timestamp '%.*s': write it like 2025-01-31T08:00:00, then Z, an "
                       "offset from -12:00 to +14:00, or nothing",
                       MT_QUOTE(text));
    *micros = (local - offset) * MT_SECOND_MICROS + fraction;
    return MT_OK;
}

void mt_timestamp_format(int64_t micros, const mt_zone *zone, char out[MT_TIMESTAMP_TEXT_SIZE])
{
    int64_t seconds = mt_floor_divide(micros, MT_SECOND_MICROS);
    /* The text has no room for an offset's seconds. Dropping them here keeps the instant exact. */
    int offset_minutes = mt_zone_offset(zone, seconds) / 60;
    int64_t local = seconds + offset_minutes * 60;
    mt_date date = mt_date_of_day(mt_floor_divide(local, MT_DAY_SECONDS));
    int time = (int)mt_floor_remainder(local, MT_DAY_SECONDS);
    int length =
        snprintf(out, MT_TIMESTAMP_TEXT_SIZE, "%.4" PRId64 "-%02d-%02dT%02d:%02d:%02d.%06d",
                 date.year, date.month, date.day, time / 3600, time / 60 % 60, time % 60,
                 (int)mt_floor_remainder(micros, MT_SECOND_MICROS));
    while (out[length - 1] == '0')
        length--;
    length -= out[length - 1] == '.';
    if (offset_minutes)
        snprintf(out + length, MT_TIMESTAMP_TEXT_SIZE - length, "%c%02d:%02d",
                 offset_minutes < 0 ? '-' : '+', abs(offset_minutes) / 60,
                 abs(offset_minutes) % 60);
    else
        memcpy(out + length, "Z", 2);
}

/* Zero, with nothing read, unless the text goes on with a number and this letter. */
static int64_t scan_part(mt_cursor *text, char letter, int64_t in_a_year)
{
    mt_cursor ahead = *text;
    bool negative = mt_scan_accept(&ahead, '-');
    int64_t count = mt_scan_number(&ahead, 1, 18, 10000 * in_a_year);
    if (!mt_scan_accept(&ahead, letter))
        return 0;
    *text = ahead;
    return negative ? -count : count;
}

mt_code mt_interval_parse(mt_bytes text, mt_interval *out, mt_err *err)
{
    mt_cursor rest = mt_cursor_over(text);
    mt_scan_expect(&rest, 'P');
    int64_t months = scan_part(&rest, 'Y', 1) * 12;
    months += scan_part(&rest, 'M', 12);
    int64_t seconds = scan_part(&rest, 'D', 366) * MT_DAY_SECONDS;
    if (mt_scan_accept(&rest, 'T')) {
        seconds += scan_part(&rest, 'H', 366 * 24) * 3600;
        seconds += scan_part(&rest, 'M', 366 * 24 * 60) * 60;
        seconds += scan_part(&rest, 'S', 366 * MT_DAY_SECONDS);
    }
    if (rest.bad || rest.left)
        return mt_fail(err, MT_EPARAM,
                       "invalid interval '%.*s': write it like P1Y2M3DT4H5M6S, with no part above "
                       "10,000 years",
                       MT_QUOTE(text));
    *out = (mt_interval){months, seconds * MT_SECOND_MICROS};
    return MT_OK;
}

int64_t mt_timestamp_add_months(int64_t micros, int64_t months)
{
    int64_t day = mt_floor_divide(micros, DAY_MICROS), moved;
    mt_date date = mt_date_of_day(day);
    int64_t days = mt_month_start(date.year, date.month + months) + date.day - 1 - day;
    if (__builtin_mul_overflow(days, DAY_MICROS, &moved) ||
        __builtin_add_overflow(micros, moved, &moved))
        return months < 0 ? INT64_MIN : INT64_MAX;
    return moved;
}
