/* The functions that a filter may call. To add one, give it a row in BUILTINS, a kind of node in
 * tree.h and a case in rows.c. */
#include "filter/compiler.h"
#include "model/geometry.h"

enum { ONE_VALUE, ANY_VALUE, ALL_VALUES };

static mt_code require_list(mt_compiler *c, const mt_builtin *builtin, const mt_operand *operand)
{
    if (!mt_operand_is_plain(operand) ||
        (operand->subject->type != MT_ARRAY && operand->subject->type != MT_JSON))
        return mt_refuse(c, "%s needs an Array field or a JSON list", builtin->name);
    return MT_OK;
}

static mt_code apply_contains(mt_compiler *c, const mt_builtin *builtin, mt_operand *arguments)
{
    MT_TRY(require_list(c, builtin, &arguments[0]));
    const mt_field *field = arguments[0].subject->field;
    c->blame = arguments[1].place;
    if (arguments[1].kind != MT_OPERAND_CONSTANT)
        return mt_refuse(c, "%s looks for a constant", builtin->name);
    mt_value list = arguments[1].value;
    if (builtin->variant == ONE_VALUE) {
        mt_value *only = MT_NEW(&c->filter->arena, mt_value, 1);
        if (!only)
            return mt_out_of_memory(c->err);
        *only = list;
        list = (mt_value){.kind = MT_VALUE_LIST, .list = {only, 1}};
    } else if (list.kind != MT_VALUE_LIST) {
        return mt_refuse(c, "%s needs a list of values", builtin->name);
    }
    MT_TRY(mt_operand_to_test(c, arguments,
                              builtin->variant == ALL_VALUES ? MT_NODE_CONTAINS_ALL
                                                             : MT_NODE_CONTAINS_ANY));
    return mt_constant_cast_items(c, field->type == MT_JSON ? MT_JSON : field->element_type,
                                  MT_NONE, list, &arguments->node->set);
}

static mt_code apply_length(mt_compiler *c, const mt_builtin *builtin, mt_operand *arguments)
{
    MT_TRY(require_list(c, builtin, arguments));
    arguments->subject->step = MT_STEP_LENGTH;
    arguments->subject->type = MT_INT64;
    return MT_OK;
}

static mt_code read_geometry(mt_compiler *c, const mt_operand *operand, mt_spatial_test *test)
{
    c->blame = operand->place;
    if (!mt_operand_is(operand, MT_VALUE_TEXT))
        return mt_refuse(c, "a geometry is a string of WKT");
    c->scratch.size = 0;
    MT_TRY(mt_geometry_from_text(operand->value.text, &c->scratch, c->err));
    test->wkb = mt_buffer_bytes(&c->scratch);
    if (!(test->wkb.data = (const uint8_t *)mt_arena_text(&c->filter->arena, test->wkb)))
        return mt_out_of_memory(c->err);
    mt_spatial *trial; /* So that a geometry that GEOS refuses fails before any row is read. */
    MT_TRY(mt_spatial_open(test, &trial, c->err));
    mt_spatial_close(trial);
    return MT_OK;
}

static mt_code apply_spatial(mt_compiler *c, const mt_builtin *builtin, mt_operand *arguments)
{
    if (!mt_operand_is_plain(arguments) || arguments->subject->type != MT_GEOMETRY)
        return mt_refuse(c, "%s needs a Geometry field", builtin->name);
    MT_TRY(mt_operand_to_test(c, arguments, MT_NODE_SPATIAL));
    mt_spatial_test *test = &arguments->node->spatial;
    test->relation = (mt_relation)builtin->variant;
    if (test->relation == MT_SPATIAL_NEAR) {
        const mt_operand *distance = &arguments[2];
        c->blame = distance->place;
        if (distance->kind != MT_OPERAND_CONSTANT || !mt_value_is_number(&distance->value) ||
            (test->metres = mt_value_as_real(&distance->value)) < 0)
            return mt_refuse(c, "the distance must be a number of metres, and not negative");
    }
    return test->relation == MT_SPATIAL_VALID ? MT_OK : read_geometry(c, &arguments[1], test);
}

static mt_code apply_match(mt_compiler *c, const mt_builtin *builtin, mt_operand *arguments)
{
    if (!mt_operand_is_plain(arguments) || !mt_type_is_text(arguments->subject->field->type))
        return mt_refuse(c, "%s needs a VarChar or Text field", builtin->name);
    const mt_field *field = arguments->subject->field;
    if (!mt_pairs_flag(field->type_params, "enable_match"))
        return mt_refuse(c, "%s: field %s needs enable_match=True", builtin->name, field->name);
    if (c->analyzed != field)
        MT_TRY(mt_analyzer_of_field(c->analyzed = field, &c->filter->arena, &c->analyzer, c->err));
    bool phrase = builtin->variant;
    int64_t least = !phrase;
    const mt_operand *text = &arguments[1], *amount = &arguments[2];
    c->blame = amount->place;
    if (amount->place && (!mt_operand_is(amount, MT_VALUE_INT) || amount->value.integer < least))
        return mt_refuse(c, "%s must be an integer of at least %d",
                         phrase ? "the slop" : builtin->option, (int)least);
    c->blame = text->place;
    if (!mt_operand_is(text, MT_VALUE_TEXT))
        return mt_refuse(c, "%s looks for a string", builtin->name);
    MT_TRY(mt_operand_to_test(c, arguments, MT_NODE_TEXT_MATCH));
    mt_text_match *match = &arguments->node->match;
    *match = (mt_text_match){c->analyzer, .phrase = phrase,
                             (uint64_t)(amount->place ? amount->value.integer : least)};
    MT_TRY(mt_text_match_compile(text->value.text, &c->filter->arena, match, c->err));
    for (size_t i = 0; i < match->count; i++)
        MT_TRY(mt_count_value(c));
    return MT_OK;
}

static mt_code apply_sample(mt_compiler *c, const mt_builtin *builtin, mt_operand *arguments)
{
    const double margin = 1e-10;
    double share = mt_operand_is(arguments, MT_VALUE_REAL) ? arguments->value.real : 0;
    if (share <= margin || share >= 1 - margin)
        return mt_refuse(c, "%s: the sample factor should be between 0 and 1", builtin->name);
    MT_TRY(mt_operand_to_test(c, arguments, MT_NODE_SAMPLE));
    arguments->node->share = share;
    arguments->sampled = true;
    return MT_OK;
}

static const mt_builtin BUILTINS[] = {
    {"json_contains", 2, apply_contains, ONE_VALUE, NULL},
    {"json_contains_any", 2, apply_contains, ANY_VALUE, NULL},
    {"json_contains_all", 2, apply_contains, ALL_VALUES, NULL},
    {"array_contains", 2, apply_contains, ONE_VALUE, NULL},
    {"array_contains_any", 2, apply_contains, ANY_VALUE, NULL},
    {"array_contains_all", 2, apply_contains, ALL_VALUES, NULL},
    {"array_length", 1, apply_length, 0, NULL},
    {"st_equals", 2, apply_spatial, MT_SPATIAL_EQUALS, NULL},
    {"st_touches", 2, apply_spatial, MT_SPATIAL_TOUCHES, NULL},
    {"st_overlaps", 2, apply_spatial, MT_SPATIAL_OVERLAPS, NULL},
    {"st_crosses", 2, apply_spatial, MT_SPATIAL_CROSSES, NULL},
    {"st_contains", 2, apply_spatial, MT_SPATIAL_CONTAINS, NULL},
    {"st_intersects", 2, apply_spatial, MT_SPATIAL_INTERSECTS, NULL},
    {"st_within", 2, apply_spatial, MT_SPATIAL_WITHIN, NULL},
    {"st_dwithin", 3, apply_spatial, MT_SPATIAL_NEAR, NULL},
    {"st_isvalid", 1, apply_spatial, MT_SPATIAL_VALID, NULL},
    {"text_match", 2, apply_match, false, "minimum_should_match"},
    {"phrase_match", 2, apply_match, true, ""},
    {"random_sample", 1, apply_sample, 0, NULL},
};

/* Milvus has these. They are refused before their arguments, whose syntax differs, are read. */
static const char *const UNSUPPORTED[] = {
    "text_match_fuzzy", "membership_match", "element_filter", "match_all",
    "match_any",        "match_least",      "match_most",     "match_exact",
};

mt_code mt_builtin_find(mt_compiler *c, mt_bytes name, const mt_builtin **out)
{
    for (size_t i = 0; i < MT_COUNT(BUILTINS); i++) {
        if (mt_is_keyword(name, BUILTINS[i].name)) {
            *out = &BUILTINS[i];
            return MT_OK;
        }
    }
    for (size_t i = 0; i < MT_COUNT(UNSUPPORTED); i++)
        if (mt_is_keyword(name, UNSUPPORTED[i]))
            return mt_refuse(c, "%s is not supported by mtable", UNSUPPORTED[i]);
    return mt_refuse(c, "unknown function %.*s", MT_QUOTE(name));
}
