#include "query/terms.h"

#include <float.h>
#include <inttypes.h>

#include "base/json.h"
#include "model/column.h"
#include "model/sort_key.h"

static mt_code add_term(mt_sort sort, const mt_schema *schema, bool scored, mt_arena *arena,
                        mt_terms *out, mt_err *err)
{
    if (out->count == MT_MAX_TERMS)
        return mt_fail(err, MT_ETOOLARGE, "at most %d fields can be grouped or ordered by",
                       MT_MAX_TERMS);
    if (!out->count) {
        out->items = MT_NEW(arena, mt_term, MT_MAX_TERMS);
        out->fields = MT_NEW(arena, const mt_field *, MT_MAX_TERMS);
    }
    mt_term term = {mt_arena_string(arena, sort.field),
                    {&mt_score_field, .type = MT_FLOAT},
                    sort.descending,
                    sort.nulls_first};
    if (!out->items || !out->fields || !term.name)
        return mt_out_of_memory(err);
    if (!scored || strcmp(term.name, mt_score_field.name) != 0)
        MT_TRY(mt_accessor_compile(term.name, schema, arena, &term.of, err));
    out->items[out->count] = term;
    out->fields[out->count++] = term.of.field;
    return MT_OK;
}

static mt_code check_type(const mt_terms *terms, bool reals, mt_err *err)
{
    mt_type type = terms->items[terms->count - 1].of.type;
    if (mt_type_is_integer(type) || mt_type_is_string(type) || type == MT_BOOL || type == MT_JSON ||
        type == MT_TIMESTAMPTZ || (reals && mt_type_is_real(type)))
        return MT_OK;
    return mt_fail(err, MT_EPARAM, "the type %s is not supported", mt_type_name(type));
}

mt_code mt_terms_for_groups(mt_names names, const mt_schema *schema, mt_arena *arena, mt_terms *out,
                            mt_err *err)
{
    for (size_t i = 0; i < names.count; i++) {
        if (add_term((mt_sort){.field = names.items[i]}, schema, false, arena, out, err) ||
            check_type(out, false, err))
            return mt_wrap(err, "cannot group by %.255s", names.items[i]);
        for (size_t earlier = 0; earlier + 1 < out->count; earlier++)
            if (mt_accessors_equal(&out->items[earlier].of, &out->items[out->count - 1].of))
                return mt_fail(err, MT_EPARAM, "cannot group by %.255s twice", names.items[i]);
    }
    return MT_OK;
}

mt_code mt_terms_for_order(mt_ordering order, const mt_schema *schema, bool scored, mt_arena *arena,
                           mt_terms *out, mt_err *err)
{
    for (size_t i = 0; i < order.count; i++)
        if (add_term(order.items[i], schema, scored, arena, out, err) || check_type(out, true, err))
            return mt_wrap(err, "cannot order by %.255s", order.items[i].field);
    return MT_OK;
}

void mt_term_add_value(bool descending, bool nulls_first, const mt_value *value, mt_buffer *key)
{
    size_t start = key->size;
    if (value->kind == MT_VALUE_NULL && !nulls_first)
        mt_sort_key_add_last_null(key);
    else
        mt_sort_key_add(key, value);
    if (descending && value->kind != MT_VALUE_NULL)
        mt_sort_key_reverse(key, start);
}

static bool casts(const mt_value *value, mt_type type)
{
    if (mt_type_is_integer(type))
        return value->kind == MT_VALUE_INT && mt_int_fits(value->integer, mt_type_width(type, 0));
    return value->kind == (type == MT_BOOL ? MT_VALUE_BOOL : MT_VALUE_TEXT);
}

static mt_code add_json(const mt_terms *terms, const mt_term *term, mt_datum *datum, mt_buffer *key,
                        mt_err *err)
{
    bool composite = datum->json.size && (datum->json.data[0] == '[' || datum->json.data[0] == '{');
    if (terms->json_type && (composite || datum->value.kind != MT_VALUE_NULL) &&
        !casts(&datum->value, terms->json_type)) {
        if (terms->strict_cast)
            return mt_fail(err, MT_EPARAM, "strict_cast: a value of %.255s is no %s", term->name,
                           mt_type_name(terms->json_type));
        datum->value.kind = MT_VALUE_NULL;
        composite = false;
    }
    size_t start = key->size;
    if (!composite) {
        mt_term_add_value(term->descending, term->nulls_first, &datum->value, key);
        return MT_OK;
    }
    mt_sort_key_add_composite(key, mt_json_extent(datum->json));
    if (term->descending)
        mt_sort_key_reverse(key, start);
    return MT_OK;
}

mt_code mt_terms_make_key(const mt_terms *terms, const mt_column *columns, size_t row,
                          mt_key_maker *maker, mt_err *err)
{
    maker->key.size = 0;
    for (size_t i = 0; i < terms->count; i++) {
        const mt_term *term = &terms->items[i];
        mt_datum datum;
        mt_accessor_read(&term->of, &columns[i], row, &maker->scratch, &datum);
        if (datum.items == MT_ITEMS_IN_JSON)
            MT_TRY(add_json(terms, term, &datum, &maker->key, err));
        else
            mt_term_add_value(term->descending, term->nulls_first, &datum.value, &maker->key);
    }
    return maker->key.failed || maker->scratch.failed ? mt_out_of_memory(err) : MT_OK;
}

void mt_key_maker_free(mt_key_maker *maker)
{
    mt_buffer_free(&maker->key);
    mt_buffer_free(&maker->scratch);
}

mt_code mt_terms_keys_of(const mt_terms *terms, const mt_version *version, const mt_hits *hits,
                         mt_column *out, mt_err *err)
{
    mt_column columns[MT_MAX_TERMS] = {0};
    mt_key_maker maker = {0};
    mt_code rc = MT_OK;
    *out = mt_column_of_width(0);
    for (size_t i = 0; !rc && i < terms->count; i++)
        rc = mt_hits_fetch(version, hits, terms->fields[i], &columns[i], err);
    for (size_t row = 0; !rc && row < hits->items.size / sizeof(mt_hit); row++)
        if (!(rc = mt_terms_make_key(terms, columns, row, &maker, err)) &&
            !mt_column_add(out, mt_buffer_bytes(&maker.key)))
            rc = mt_out_of_memory(err);
    for (size_t i = 0; i < terms->count; i++)
        mt_column_free(&columns[i]);
    mt_key_maker_free(&maker);
    return rc;
}

mt_field mt_terms_result_field(const mt_terms *terms, size_t term)
{
    const mt_accessor *of = &terms->items[term].of;
    return (mt_field){.id = of->field->id,
                      .name = terms->items[term].name,
                      .type = of->type == MT_JSON && terms->json_type ? terms->json_type : of->type,
                      .nullable = of->field->nullable || of->type == MT_JSON || of->path.count};
}

/* A JSON column holds text. `stored` starts with the value's key. */
static void spell_json(const mt_value *value, mt_bytes stored, mt_buffer *text)
{
    if (value->kind == MT_VALUE_BOOL)
        mt_buffer_format(text, "%s", value->boolean ? "true" : "false");
    else if (value->kind == MT_VALUE_INT)
        mt_buffer_format(text, "%" PRId64, value->integer);
    else if (value->kind == MT_VALUE_REAL)
        mt_buffer_format(text, "%.17g", MT_MAX(MT_MIN(value->real, DBL_MAX), -DBL_MAX));
    else if (mt_sort_key_is_composite(stored))
        mt_buffer_add(text, value->text.data, value->text.size);
    else
        mt_json_quote(value->text, text);
}

mt_code mt_terms_unpack(const mt_terms *terms, mt_bytes key, mt_column *columns, mt_err *err)
{
    mt_arena scratch = {0};
    mt_buffer text = {0};
    bool added = true;
    for (size_t i = 0; added && i < terms->count; i++) {
        mt_type type = mt_terms_result_field(terms, i).type;
        mt_bytes stored = key;
        mt_value value = mt_sort_key_take(&key, &scratch);
        if (type == MT_JSON && value.kind != MT_VALUE_NULL) {
            text.size = 0;
            spell_json(&value, stored, &text);
            value = mt_value_text(mt_buffer_bytes(&text));
        }
        added = !scratch.failed && !text.failed && mt_column_add_value(&columns[i], type, &value);
    }
    mt_buffer_free(&text);
    mt_arena_release(&scratch);
    return added ? MT_OK : mt_out_of_memory(err);
}
