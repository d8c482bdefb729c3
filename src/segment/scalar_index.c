/* One structure serves every index type: postings whose keys are a kind and a sort key. A geometry
 * has a box for each row instead. */
#include "segment/scalar_index.h"

#include <math.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/c_locale.h"
#include "base/hash.h"
#include "function/tokens.h"
#include "index/definition.h"
#include "model/column.h"
#include "model/sort_key.h"

enum { VALUE, ELEMENT, GRAM_SIZE = 3 };

/* Past this share of the rows, scanning a column of numbers is faster; and any column, if the rows
 * have to be tested all the same. */
enum { NUMBERS_PER_MATCH = 16, VALUES_PER_MATCH = 2 };

enum { SCANS_BEFORE_LEARNING = 3, MEMORY_STEP = 4096 };

static mt_code define_path(const mt_schema *schema, const char *path, mt_arena *arena,
                           mt_accessor *of, mt_err *err)
{
    const mt_field *field = of->field;
    if (mt_accessor_compile(path, schema, arena, of, err))
        return mt_wrap(err, "json_path");
    return of->field == field && field->type == MT_JSON
               ? MT_OK
               : mt_fail(err, MT_EPARAM,
                         "json_path must be a path in the JSON field that is indexed, not %.255s",
                         path);
}

mt_code mt_scalar_index_define(const mt_schema *schema, const mt_field *field, mt_pairs params,
                               mt_arena *arena, mt_scalar_index *out, mt_err *err)
{
    MT_TRY(mt_index_flatten(params, arena, &params, err));
    const char *type = mt_pairs_get(params, "index_type"),
               *path = mt_pairs_get(params, "json_path");
    *out = (mt_scalar_index){{field, .type = field->type},
                             type && mt_strcasecmp(type, "NGRAM") == 0 ? MT_INDEX_SUBSTRINGS
                                                                       : MT_INDEX_VALUES};
    if (out->holds == MT_INDEX_SUBSTRINGS && !mt_type_is_string(field->type) &&
        field->type != MT_JSON)
        return mt_fail(err, MT_EPARAM, "NGRAM takes a VarChar field or a JSON path");
    if (!mt_is_blank(mt_pairs_get(params, "json_cast_function")))
        return mt_fail(err, MT_EPARAM,
                       "json_cast_function is not supported: an index never changes an answer");
    return mt_is_blank(path) ? MT_OK : define_path(schema, path, arena, &out->of, err);
}

int64_t mt_scalar_index_id(const mt_scalar_index *index)
{
    uint64_t hash = XXH3_64bits_withSeed(&index->of.field->id, sizeof(int64_t), index->holds);
    for (size_t i = 0; i < index->of.path.count; i++)
        hash = XXH3_64bits_withSeed(index->of.path.steps[i].key.data,
                                    index->of.path.steps[i].key.size, hash);
    return -1 - (int64_t)(hash >> 1);
}

typedef struct {
    const mt_scalar_index *index;
    mt_pinned *pinned;
    mt_postings_builder postings;
    mt_buffer key, scratch;
    mt_arena arena;
    mt_tokenizer tokenizer;
    bool too_large; /* For the memory that is free, or for any index. */
} builder;

static mt_bytes spell(mt_buffer *key, uint8_t kind, const mt_value *value)
{
    key->size = 0;
    mt_buffer_add_byte(key, kind);
    mt_sort_key_add(key, value);
    return mt_buffer_bytes(key);
}

static void add_value(builder *b, uint8_t kind, const mt_value *value, uint32_t row)
{
    if (value->kind != MT_VALUE_NULL && value->kind != MT_VALUE_LIST)
        mt_postings_add(&b->postings, spell(&b->key, kind, value), row);
}

static bool add_row(builder *b, const mt_column *column, size_t place, uint32_t row)
{
    if (b->index->of.type == MT_GEOMETRY) {
        mt_box box = mt_geometry_box(mt_column_bytes(column, place));
        return mt_column_add(&b->pinned->values, (mt_bytes){(const uint8_t *)&box, sizeof box});
    }
    mt_datum datum, item;
    mt_accessor_read(&b->index->of, column, place, &b->scratch, &datum);
    if (b->index->holds == MT_INDEX_SUBSTRINGS) {
        for (size_t i = 0;
             datum.value.kind == MT_VALUE_TEXT && i + GRAM_SIZE <= datum.value.text.size; i++)
            mt_postings_add(&b->postings, (mt_bytes){datum.value.text.data + i, GRAM_SIZE}, row);
    } else {
        add_value(b, VALUE, &datum.value, row);
        while (datum.value.kind == MT_VALUE_LIST && mt_datum_next(&datum, &b->scratch, &item))
            add_value(b, ELEMENT, &item.value, row);
    }
    return !b->key.failed && !b->scratch.failed;
}

static mt_code add_terms(builder *b, mt_bytes text, uint32_t row, mt_err *err)
{
    mt_tokens tokens;
    MT_TRY(mt_tokenize(&b->tokenizer, text, &tokens, err));
    for (size_t i = 0; i < tokens.count; i++)
        add_value(b, ELEMENT, &(mt_value){MT_VALUE_TEXT, .text = tokens.items[i].text}, row);
    return mt_buffer_check(&b->key, err);
}

static mt_code add_rows(void *context, size_t first, const mt_column *values, bool *more,
                        mt_err *err)
{
    builder *b = context;
    for (size_t i = 0; *more && i < values->rows; i++) {
        if (b->index->holds == MT_INDEX_TERMS)
            MT_TRY(add_terms(b, mt_column_bytes(values, i), (uint32_t)(first + i), err));
        else if (!add_row(b, values, i, (uint32_t)(first + i)))
            return mt_out_of_memory(err);
        size_t peak = mt_postings_peak(&b->postings) + b->pinned->values.data_capacity;
        *more = !mt_postings_overflow(&b->postings) &&
                mt_pins_grow(b->pinned, (peak / MEMORY_STEP + 1) * MEMORY_STEP);
        b->too_large = !*more;
    }
    return MT_OK;
}

static mt_code fill(builder *b, const mt_segment *segment, size_t row_size, mt_progress *progress,
                    mt_err *err)
{
    b->pinned->values = mt_column_of_width(sizeof(mt_box));
    if (b->index->holds == MT_INDEX_TERMS)
        MT_TRY(mt_analyzer_of_field(b->index->of.field, &b->arena, &b->tokenizer.analyzer, err));
    MT_TRY(mt_segment_read_all(segment, b->index->of.field, row_size, progress, add_rows, b, err));
    return b->too_large ? MT_OK : mt_postings_seal(&b->postings, &b->pinned->postings, err);
}

mt_code mt_scalar_index_build(const mt_segment *segment, const mt_scalar_index *index,
                              size_t row_size, mt_progress *progress, mt_err *err)
{
    mt_pins *pins = mt_columns_pins(segment->columns);
    int64_t id = mt_scalar_index_id(index);
    builder b = {index, .pinned = mt_pins_find(pins, id)};
    mt_code rc = MT_OK;
    if (!b.pinned && !(rc = mt_pins_reserve(pins, id, 0, false, &b.pinned, err)) && b.pinned &&
        !(rc = fill(&b, segment, row_size, progress, err)) && !b.too_large)
        mt_pins_keep(b.pinned,
                     mt_column_memory(&b.pinned->values) + mt_postings_memory(&b.pinned->postings));
    mt_pinned_release(b.pinned);
    mt_postings_builder_free(&b.postings);
    mt_buffer_free(&b.key);
    mt_buffer_free(&b.scratch);
    mt_tokenizer_free(&b.tokenizer);
    mt_arena_release(&b.arena);
    return rc;
}

typedef struct {
    const mt_postings *postings;
    size_t rows;
    size_t worth; /* How many more rows are worth marking. */
    uint64_t *marks;
    mt_buffer key;
} reader;

/* False if the index cannot help after all. */
static bool mark(reader *r, size_t from, size_t to)
{
    to = MT_MAX(from, to);
    if (r->key.failed || to - from > r->worth ||
        (!r->marks && !(r->marks = calloc(mt_bits_words(r->rows), sizeof *r->marks))))
        return false;
    r->worth -= to - from;
    for (size_t i = from; i < to; i++)
        mt_bits_set(r->marks, r->postings->rows[i]);
    return true;
}

static bool mark_prefix(reader *r, mt_bytes prefix)
{
    return mark(r, mt_postings_seek(r->postings, prefix, false),
                mt_postings_seek(r->postings, prefix, true));
}

/* Without a bound, the range ends where the values of the other bound's type do, but before NaN. */
static size_t seek_bound(reader *r, mt_bound bound, mt_bound other, bool upper)
{
    if (upper && bound.value.kind == MT_VALUE_NULL && mt_value_is_number(&other.value))
        bound = (mt_bound){mt_value_real(INFINITY), true};
    bool open = bound.value.kind == MT_VALUE_NULL;
    mt_bytes key = spell(&r->key, VALUE, open ? &other.value : &bound.value);
    key.size = open ? MT_MIN(key.size, 2) : key.size;
    return mt_postings_seek(r->postings, key, upper == (open || bound.inclusive));
}

static bool is_plain_range(const mt_clue *clue)
{
    const mt_value *low = &clue->low.value, *high = &clue->high.value;
    low = low->kind == MT_VALUE_NULL ? high : low;
    high = high->kind == MT_VALUE_NULL ? low : high;
    return mt_value_order(low, high) & (MT_LESS | MT_EQUAL | MT_GREATER);
}

static bool mark_values(reader *r, const mt_clue *clue)
{
    bool helps = clue->count <= MT_MIN(r->worth, r->rows) && mark(r, 0, 0);
    for (size_t i = 0; helps && i < clue->count; i++)
        helps = clue->values[i].kind != MT_VALUE_LIST &&
                mark_prefix(r, spell(&r->key, clue->kind == MT_CLUE_ONE_OF ? VALUE : ELEMENT,
                                     &clue->values[i]));
    return helps;
}

/* A gram is used only if it is no commoner than those before it. */
static bool mark_substring(reader *r, mt_bytes text)
{
    mt_suspects common = {0};
    for (size_t i = 0, worth = r->worth; i + GRAM_SIZE <= text.size; i++) {
        size_t before = r->worth = worth;
        r->marks = NULL;
        if (!mark_prefix(r, (mt_bytes){text.data + i, GRAM_SIZE}))
            continue;
        worth = before - r->worth;
        common = mt_suspects_intersect(common, (mt_suspects){.rows = r->marks}, r->rows);
    }
    return (r->marks = common.rows);
}

static bool mark_boxes(reader *r, const mt_box *boxes, const mt_clue *clue)
{
    const mt_box *wanted = &clue->box;
    bool started = mark(r, 0, 0), on_globe = clue->kind == MT_CLUE_MEETS_LATITUDES;
    for (size_t row = 0; started && row < r->rows; row++) {
        const mt_box *box = &boxes[row];
        if ((box->low[0] <= wanted->high[0] && wanted->low[0] <= box->high[0] &&
             box->low[1] <= wanted->high[1] && wanted->low[1] <= box->high[1]) ||
            (on_globe && (box->low[1] < -90 || box->high[1] > 90)))
            mt_bits_set(r->marks, row);
    }
    return started;
}

static bool mark_clue(reader *r, const mt_pinned *pinned, const mt_clue *clue)
{
    switch (clue->kind) {
    case MT_CLUE_RANGE:
        return is_plain_range(clue) && mark(r, seek_bound(r, clue->low, clue->high, false),
                                            seek_bound(r, clue->high, clue->low, true));
    case MT_CLUE_PREFIX:
        mt_buffer_add_byte(&r->key, VALUE);
        mt_sort_key_add_prefix(&r->key, clue->text);
        return mark_prefix(r, mt_buffer_bytes(&r->key));
    case MT_CLUE_SUBSTRING: return mark_substring(r, clue->text);
    case MT_CLUE_ONE_OF:
    case MT_CLUE_HAS_A_TERM:
    case MT_CLUE_HAS_ONE_OF: return mark_values(r, clue);
    default: return mark_boxes(r, (const mt_box *)pinned->values.data, clue);
    }
}

/* Parsing JSON is slow enough that the third scan may as well keep what it finds, and analyzing
 * text that the first may. That is only done with memory to spare, so that it takes none from
 * columns. */
static mt_pinned *learn(const mt_segment *segment, const mt_scalar_index *index, int64_t id)
{
    mt_site *site = segment->site;
    mt_pins *pins = mt_columns_pins(segment->columns);
    bool terms = index->holds == MT_INDEX_TERMS, path = index->holds == MT_INDEX_VALUES &&
                                                        index->of.path.count &&
                                                        index->of.type == MT_JSON;
    mt_pinned *column =
        (terms || path) && !site->on_demand ? mt_pins_find(pins, index->of.field->id) : NULL;
    size_t row_size = column ? mt_column_memory(&column->values) / segment->rows : 0;
    if (column &&
        site->resident.used + mt_column_memory(&column->values) < site->resident.limit / 2 &&
        mt_pins_count_wish(pins, id) == (terms ? 1 : SCANS_BEFORE_LEARNING))
        mt_scalar_index_build(segment, index, row_size, &(mt_progress){0}, &(mt_err){0});
    mt_pinned_release(column);
    return row_size ? mt_pins_find(pins, id) : NULL;
}

mt_suspects mt_scalar_index_read(const mt_segment *segment, const mt_clue *clue)
{
    const mt_field *field = clue->of->field;
    mt_scalar_index index = {*clue->of, clue->kind == MT_CLUE_SUBSTRING    ? MT_INDEX_SUBSTRINGS
                                        : clue->kind == MT_CLUE_HAS_A_TERM ? MT_INDEX_TERMS
                                                                           : MT_INDEX_VALUES};
    int64_t id = mt_scalar_index_id(&index);
    mt_pinned *pinned = mt_pins_find(mt_columns_pins(segment->columns), id);
    if (!pinned && !(pinned = learn(segment, &index, id)))
        return (mt_suspects){0};
    bool cheap = mt_type_width(field->type, 0) && !mt_segment_streams(segment, field);
    bool exact = clue->kind == MT_CLUE_RANGE || clue->kind == MT_CLUE_ONE_OF ||
                 clue->kind == MT_CLUE_HAS_ONE_OF || clue->kind == MT_CLUE_HAS_A_TERM;
    reader r = {&pinned->postings, segment->rows,
                .worth = cheap   ? segment->rows / NUMBERS_PER_MATCH
                         : exact ? SIZE_MAX
                                 : segment->rows / VALUES_PER_MATCH};
    if (!mark_clue(&r, pinned, clue)) {
        free(r.marks);
        r.marks = NULL;
    }
    mt_buffer_free(&r.key);
    mt_pinned_release(pinned);
    return (mt_suspects){r.marks, exact && r.marks};
}
