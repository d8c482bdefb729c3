/* Answers each line "ZONE format MICROS" or "ZONE parse TEXT" with the other form, or with
 * "error CODE". */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "model/timestamp.h"

static mt_code convert(const mt_zone *zone, const char *verb, const char *value, mt_err *err)
{
    int64_t micros;
    if (strcmp(verb, "parse") == 0) {
        MT_TRY(mt_timestamp_parse(mt_text(value), zone, &micros, err));
        printf("%" PRId64 "\n", micros);
        return MT_OK;
    }
    if (!mt_parse_int64(value, &micros))
        return mt_fail(err, MT_EINTERNAL, "not a number");
    char text[MT_TIMESTAMP_TEXT_SIZE];
    mt_timestamp_format(micros, zone, text);
    puts(text);
    return MT_OK;
}

int main(void)
{
    char name[1024], loaded[sizeof name] = "", verb[16], value[64];
    mt_arena arena = {0};
    const mt_zone *zone = NULL;
    while (scanf("%1023s %15s %63s", name, verb, value) == 3) {
        mt_err err;
        mt_code code = MT_OK;
        if (strcmp(name, loaded) != 0) {
            mt_arena_release(&arena);
            code = mt_zone_load(name, &arena, &zone, &err);
            snprintf(loaded, sizeof loaded, "%s", code ? "" : name);
        }
        if (code || (code = convert(zone, verb, value, &err)))
            printf("error %d\n", code);
    }
    mt_arena_release(&arena);
    return 0;
}
