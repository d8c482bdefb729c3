/* What the machine says. The first byte picks AWS's config file, Azure's connection string or a
 * time zone's file. */
#include <stdlib.h>

#include "files.h"
#include "fuzz.h"
#include "model/timestamp.h"
#include "store/environment.h"

static void touch_all(const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strings[i])
            fuzz_touch_string(strings[i]);
}

static void touch_identity(const mt_identity *identity)
{
    for (const mt_identity *at = identity; at; at = at->base) {
        const char *const strings[] = {at->key_id,     at->secret,       at->token,
                                       at->role,       at->session_name, at->external_id,
                                       at->token_file, at->endpoint};
        touch_all(strings, MT_COUNT(strings));
    }
}

static void read_config(mt_bytes input, mt_arena *arena)
{
    REQUIRE(setenv("AWS_CONFIG_FILE", fuzz_write_file("config", input), true) == 0);
    const char *found[2] = {0};
    mt_identity identity;
    mt_err err;
    fuzz_accepted(mt_aws_endpoint("S3", arena, &found[0], &err), &err);
    fuzz_accepted(mt_aws_region(arena, &found[1], &err), &err);
    touch_all(found, MT_COUNT(found));
    if (fuzz_accepted(mt_aws_identity(false, arena, &identity, &err), &err))
        touch_identity(&identity);
}

static void read_connection_string(mt_bytes input, mt_arena *arena)
{
    /* setenv would keep a copy of every input. */
    REQUIRE(putenv(mt_arena_format(arena, "AZURE_STORAGE_CONNECTION_STRING=%s",
                                   mt_arena_text(arena, input))) == 0);
    const char *endpoint = NULL;
    mt_identity identity = {0};
    mt_err err;
    if (fuzz_accepted(mt_azure_settings(arena, &identity, &endpoint, &err), &err)) {
        touch_identity(&identity);
        touch_all(&endpoint, 1);
    }
}

static void read_zone(mt_bytes input, mt_arena *arena)
{
    static const int64_t instants[] = {INT64_MIN, -1, INT64_C(1720000000000000), INT64_MAX};
    fuzz_write_file("Zone", input);
    REQUIRE(setenv("TZDIR", fuzz_folder(), true) == 0);
    const mt_zone *zone;
    mt_err err;
    if (!fuzz_accepted(mt_zone_load("Zone", arena, &zone, &err), &err))
        return;
    for (size_t i = 0; i < MT_COUNT(instants); i++) {
        char text[MT_TIMESTAMP_TEXT_SIZE];
        mt_timestamp_format(instants[i], zone, text);
        fuzz_touch_string(text);
    }
    fuzz_must(mt_timestamp_parse(mt_text("2025-03-30 02:30:00"), zone, &(int64_t){0}, &err), &err);
}

void fuzz(mt_bytes input)
{
    static void (*const ways[])(mt_bytes, mt_arena *) = {read_config, read_connection_string,
                                                         read_zone};
    REQUIRE(clearenv() == 0 && setenv("HOME", fuzz_folder(), true) == 0);
    mt_arena arena = {0};
    uint8_t choice = fuzz_take_byte(&input);
    ways[choice % MT_COUNT(ways)](input, &arena);
    REQUIRE(clearenv() == 0);
    mt_arena_release(&arena);
}
