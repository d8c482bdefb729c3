/* An Iceberg table's metadata, manifest list and manifest, with SEPARATOR between them. */
#include "fuzz.h"
#include "model/column.h"
#include "segment/conversion.h"
#include "source/iceberg/manifests.h"

static const char SEPARATOR[] = "\n--\n";
enum { MOST_ENTRIES = 4 };

/* Partition values and defaults become the values of fields. */
static void read_constants(mt_pairs constants)
{
    static const mt_type types[] = {MT_BOOL,    MT_INT8, MT_INT64,      MT_FLOAT,
                                    MT_VARCHAR, MT_JSON, MT_TIMESTAMPTZ};
    fuzz_touch_pairs(constants);
    for (size_t i = 0; i < constants.count * MT_COUNT(types); i++) {
        mt_field field = {.name = "f", .external_field = "f", .type = types[i % MT_COUNT(types)]};
        const char *encoded = constants.items[i / MT_COUNT(types)].value;
        mt_column column;
        mt_err err;
        REQUIRE(mt_column_init(&column, &field));
        if (fuzz_accepted(mt_conversion_add_constant(&field, encoded, &column, &err), &err))
            fuzz_touch_column(&column, 1);
        mt_column_free(&column);
    }
}

static void read_manifest(const mt_iceberg *table, const mt_iceberg_manifest *manifest,
                          mt_bytes content, mt_arena *arena)
{
    mt_iceberg_entry *entries;
    size_t count;
    mt_err err;
    fuzz_touch_string(manifest->path);
    atomic_size_t seen = 0;
    if (!fuzz_accepted(mt_iceberg_manifest_decode(table, manifest, content, &seen, arena, &entries,
                                                  &count, &err),
                       &err))
        return;
    for (size_t i = 0; i < MT_MIN(count, (size_t)MOST_ENTRIES); i++) {
        const mt_iceberg_entry *entry = &entries[i];
        fuzz_touch_string(entry->path);
        fuzz_touch_string(entry->partition);
        fuzz_touch_string(entry->target);
        fuzz_touch((mt_bytes){(const uint8_t *)entry->equal_on, 8 * entry->equal_count});
        read_constants(entry->file.constants);
    }
}

void fuzz(mt_bytes input)
{
    mt_bytes metadata = fuzz_take_until(&input, SEPARATOR),
             list = fuzz_take_until(&input, SEPARATOR);
    mt_arena arena = {0};
    mt_iceberg table;
    mt_iceberg_manifest *manifests;
    size_t count;
    mt_err err;
    if (fuzz_accepted(mt_iceberg_decode(metadata, NULL, &arena, &table, &err), &err)) {
        fuzz_touch_names(table.manifests);
        fuzz_touch_pairs(table.source.facts);
        fuzz_touch_pairs(table.source.table.former_names);
        read_constants(table.defaults);
        if (fuzz_accepted(mt_iceberg_list_decode(&table, list, &arena, &manifests, &count, &err),
                          &err) &&
            count)
            read_manifest(&table, manifests, input, &arena);
    }
    mt_arena_release(&arena);
}
