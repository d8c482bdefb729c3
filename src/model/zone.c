/* A TZif file (RFC 8536) lists past changes of offset and ends with a POSIX rule for later ones. */
#include "model/zone.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/timestamp_calendar.h"
#include "model/timestamp_scan.h"

enum { LARGEST_FILE = 64 * 1024, LONGEST_NAME = 128, HOUR = 3600, TYPE_SIZE = 6 };

/* When in each year the clocks change. */
typedef struct {
    enum { BY_WEEKDAY, BY_DAY, BY_DAY_WITHOUT_LEAP } form;
    int64_t month, week, day;
    int32_t local_time;
} yearly_change;

typedef struct {
    int64_t at;
    int32_t offset;
} transition;

struct mt_zone {
    int32_t first_offset;
    transition *transitions;
    size_t transition_count;
    bool has_rule, has_summer;
    int32_t standard_offset, summer_offset;
    yearly_change summer_start, summer_end;
};

typedef struct {
    uint64_t utc_flags, standard_flags, leaps, transitions, types, name_bytes;
} counts;

static int32_t scan_clock(mt_cursor *text)
{
    bool negative = !mt_scan_accept(text, '+') && mt_scan_accept(text, '-');
    int64_t seconds = mt_scan_number(text, 1, 3, 167) * HOUR;
    for (int unit = 60; unit && mt_scan_accept(text, ':'); unit /= 60)
        seconds += mt_scan_number(text, 2, 2, 59) * unit;
    return (int32_t)(negative ? -seconds : seconds);
}

static bool at_letter(const mt_cursor *text)
{
    return !text->bad && text->left && (*text->next | 0x20) >= 'a' && (*text->next | 0x20) <= 'z';
}

static bool skip_abbreviation(mt_cursor *text)
{
    size_t before = text->left;
    if (mt_scan_accept(text, '<')) {
        while (!text->bad && !mt_scan_accept(text, '>'))
            mt_take(text, 1);
    } else {
        while (at_letter(text))
            mt_take(text, 1);
    }
    return text->left < before;
}

static yearly_change scan_change(mt_cursor *text)
{
    yearly_change change = {.form = BY_WEEKDAY};
    mt_scan_expect(text, ',');
    if (mt_scan_accept(text, 'M')) {
        change.month = mt_scan_number(text, 1, 2, 12);
        mt_scan_expect(text, '.');
        change.week = mt_scan_number(text, 1, 1, 5);
        mt_scan_expect(text, '.');
        change.day = mt_scan_number(text, 1, 1, 6);
    } else {
        change.form = mt_scan_accept(text, 'J') ? BY_DAY_WITHOUT_LEAP : BY_DAY;
        change.day = mt_scan_number(text, 1, 3, 365);
    }
    change.local_time = mt_scan_accept(text, '/') ? scan_clock(text) : 2 * HOUR;
    return change;
}

/* Such as "EST5EDT,M3.2.0,M11.1.0", in which offsets count westwards. */
static void scan_rule(mt_cursor *text, mt_zone *zone)
{
    mt_scan_expect(text, '\n');
    if ((zone->has_rule = skip_abbreviation(text)))
        zone->standard_offset = -scan_clock(text);
    if ((zone->has_summer = skip_abbreviation(text))) {
        bool implied = text->left && *text->next == ',';
        zone->summer_offset = implied ? zone->standard_offset + HOUR : -scan_clock(text);
        zone->summer_start = scan_change(text);
        zone->summer_end = scan_change(text);
    }
    mt_scan_expect(text, '\n');
}

static uint32_t take_big32(mt_cursor *file)
{
    return __builtin_bswap32((uint32_t)mt_take_uint(file, 4));
}

static counts take_header(mt_cursor *file)
{
    const uint8_t *start = mt_take(file, 20);
    if (!start || memcmp(start, "TZif", 4) != 0 || start[4] < '2')
        file->bad = true;
    counts count;
    count.utc_flags = take_big32(file);
    count.standard_flags = take_big32(file);
    count.leaps = take_big32(file);
    count.transitions = take_big32(file);
    count.types = take_big32(file);
    count.name_bytes = take_big32(file);
    return count;
}

static int32_t offset_of_type(mt_bytes types, size_t type, bool *bad)
{
    mt_cursor entry = mt_cursor_over(types);
    mt_take(&entry, type * TYPE_SIZE);
    int32_t offset = (int32_t)take_big32(&entry);
    *bad |= entry.bad || offset < -26 * HOUR || offset > 26 * HOUR;
    return offset;
}

static bool decode_zone(mt_bytes bytes, mt_arena *arena, mt_zone *zone)
{
    mt_cursor file = mt_cursor_over(bytes);
    counts count = take_header(&file); /* Of the block with 32-bit times, which comes first. */
    mt_take(&file, count.transitions * 5 + count.types * TYPE_SIZE + count.name_bytes +
                       count.leaps * 8 + count.standard_flags + count.utc_flags);
    count = take_header(&file);
    mt_cursor times = mt_cursor_over(mt_take_bytes(&file, count.transitions * 8));
    mt_bytes type_of = mt_take_bytes(&file, count.transitions);
    mt_bytes types = mt_take_bytes(&file, count.types * TYPE_SIZE);
    mt_take(&file, count.name_bytes + count.standard_flags + count.utc_flags);
    /* A file that counts leap seconds is not in Unix time. */
    if (file.bad || count.leaps || !(zone->transitions = MT_NEW(arena, transition, type_of.size)))
        return false;

    zone->transition_count = type_of.size;
    zone->first_offset = offset_of_type(types, 0, &file.bad);
    for (size_t i = 0; i < type_of.size; i++) {
        zone->transitions[i].at = (int64_t)__builtin_bswap64(mt_take_uint(&times, 8));
        zone->transitions[i].offset = offset_of_type(types, type_of.data[i], &file.bad);
    }
    scan_rule(&file, zone);
    return !file.bad;
}

/* Without dots a name cannot climb out of the folder. "localtime" is a link that leaves it. */
static bool is_zone_name(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-/");
    return !name[length] && length <= LONGEST_NAME && name[0] != '/' && !strstr(name, "localtime");
}

static FILE *open_zone(const char *name)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s",
                          mt_is_blank(folder) ? "/usr/share/zoneinfo" : folder, name);
    errno = ENOENT;
    return is_zone_name(name) && length < (int)sizeof path ? fopen(path, "rbe") : NULL;
}

mt_code mt_zone_load(const char *name, mt_arena *arena, const mt_zone **out, mt_err *err)
{
    *out = NULL;
    if (mt_is_blank(name) || strcmp(name, "UTC") == 0)
        return MT_OK;
    FILE *file = open_zone(name);
    if (!file)
        return errno == ENOMEM ? mt_out_of_memory(err)
                               : mt_fail(err, MT_EPARAM, "unknown time zone '%.200s'", name);

    uint8_t *bytes = malloc(LARGEST_FILE);
    mt_zone *zone = MT_NEW(arena, mt_zone, 1);
    mt_code code = MT_OK;
    if (!bytes || !zone)
        code = mt_out_of_memory(err);
    else if (decode_zone((mt_bytes){bytes, fread(bytes, 1, LARGEST_FILE, file)}, arena, zone))
        *out = zone;
    else if (!(code = mt_arena_check(arena, err)))
        code = mt_fail(err, MT_EPARAM, "unknown time zone '%s': not a usable TZif file", name);
    free(bytes);
    fclose(file);
    return code;
}

static int64_t day_of_change(const yearly_change *change, int64_t year)
{
    if (change->form == BY_DAY)
        return mt_month_start(year, 1) + change->day;
    if (change->form == BY_DAY_WITHOUT_LEAP)
        return change->day < 60 ? mt_month_start(year, 1) + change->day - 1
                                : mt_month_start(year, 3) + change->day - 60;
    int64_t first = mt_month_start(year, change->month);
    int64_t weekday = first + 4; /* Day 0 was a Thursday. */
    int64_t day = first + mt_floor_remainder(change->day - weekday, 7) + 7 * (change->week - 1);
    return day < mt_month_start(year, change->month + 1) ? day : day - 7;
}

static int64_t instant_of_change(const yearly_change *change, int64_t year, int32_t offset_before)
{
    return day_of_change(change, year) * MT_DAY_SECONDS + change->local_time - offset_before;
}

static int32_t offset_by_rule(const mt_zone *zone, int64_t instant)
{
    if (!zone->has_summer)
        return zone->standard_offset;
    int64_t year =
        mt_date_of_day(mt_floor_divide(instant + zone->standard_offset, MT_DAY_SECONDS)).year;
    int64_t start = instant_of_change(&zone->summer_start, year, zone->standard_offset);
    int64_t end = instant_of_change(&zone->summer_end, year, zone->summer_offset);
    bool summer =
        start < end ? instant >= start && instant < end : instant >= start || instant < end;
    return summer ? zone->summer_offset : zone->standard_offset;
}

int32_t mt_zone_offset(const mt_zone *zone, int64_t unix_seconds)
{
    if (!zone)
        return 0;
    size_t passed = 0;
    for (size_t end = zone->transition_count; passed < end;) {
        size_t middle = passed + (end - passed) / 2;
        if (zone->transitions[middle].at <= unix_seconds)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->transition_count && zone->has_rule)
        return offset_by_rule(zone, unix_seconds);
    return passed ? zone->transitions[passed - 1].offset : zone->first_offset;
}
