/* The operators that give tests, and those that join them. */
#include "filter/compiler.h"

mt_code mt_require_predicate(mt_compiler *c, mt_operand *operand)
{
    if (operand->kind == MT_OPERAND_TEST)
        return MT_OK;
    if (!mt_operand_is(operand, MT_VALUE_BOOL) || operand->from_template) {
        c->blame = operand->place;
        return mt_refuse(c, "expected a boolean expression, such as a comparison");
    }
    bool truth = operand->value.boolean;
    return mt_operand_to_test(c, operand, truth ? MT_NODE_AND : MT_NODE_OR);
}

static mt_code misplaced_sample(mt_compiler *c)
{
    return mt_refuse(c, "random_sample must stand alone, or last in the outermost 'and'");
}

mt_code mt_apply_not(mt_compiler *c, mt_operand *operand)
{
    if (mt_operand_is(operand, MT_VALUE_BOOL) && !operand->from_template) {
        operand->value.boolean = !operand->value.boolean;
        return MT_OK;
    }
    if (operand->kind != MT_OPERAND_TEST)
        return mt_refuse(c, "'not' needs a boolean expression; put a comparison in parentheses");
    if (operand->sampled)
        return misplaced_sample(c);
    operand->node->negated = !operand->node->negated;
    return MT_OK;
}

static bool is_group(const mt_node *node, mt_node_kind kind)
{
    return node->kind == kind && !node->negated;
}

/* A group of the same kind gives up its children, so a chain of any length is one level deep. */
static void adopt(mt_node *group, mt_node *child)
{
    bool dissolves = is_group(child, group->kind);
    mt_node *first = dissolves ? child->children.first : child;
    if (!first)
        return;
    *(group->children.last ? &group->children.last->next : &group->children.first) = first;
    group->children.last = dissolves ? child->children.last : child;
}

mt_code mt_apply_logic(mt_compiler *c, mt_node_kind kind, mt_operand *left, mt_operand *right)
{
    MT_TRY(mt_require_predicate(c, left));
    MT_TRY(mt_require_predicate(c, right));
    if (left->sampled || (right->sampled && kind != MT_NODE_AND))
        return misplaced_sample(c);
    mt_node *first = left->node;
    if (!is_group(first, kind)) {
        MT_TRY(mt_operand_to_test(c, left, kind));
        adopt(left->node, first);
    }
    adopt(left->node, right->node);
    left->sampled = right->sampled;
    return MT_OK;
}

static bool is_equality(unsigned orders)
{
    return orders == MT_EQUAL || orders == MT_UNEQUAL;
}

/* Milvus holds every integer constant as an Int64, and its messages say so. */
static mt_type constant_type(const mt_subject *subject)
{
    return mt_type_is_integer(subject->type) ? MT_INT64 : subject->type;
}

static mt_code constant_for(mt_compiler *c, const mt_subject *subject, const mt_operand *operand,
                            mt_value *out)
{
    if (operand->kind == MT_OPERAND_INSTANT && subject->type == MT_TIMESTAMPTZ) {
        *out = mt_value_int(operand->value.integer - subject->interval.micros);
        return MT_OK;
    }
    if (operand->kind != MT_OPERAND_CONSTANT)
        return mt_refuse(c, "%s cannot be compared with that", subject->field->name);
    *out = operand->value;
    if (subject->step == MT_STEP_ARITHMETIC && !mt_value_is_number(out))
        return mt_refuse(c, "the result of arithmetic is compared with a number");
    return mt_constant_cast(c, constant_type(subject), subject->field->element_type, out);
}

static mt_code unordered_type(mt_compiler *c)
{
    return mt_refuse(c, "booleans and lists have no order; use == or !=");
}

/* Makes a range hold only what stands to the constant in one of the orders. */
static mt_code set_bound(mt_compiler *c, mt_node *node, unsigned orders, const mt_operand *constant)
{
    mt_bound *bound = orders & MT_LESS ? &node->range.high : &node->range.low;
    bound->inclusive = orders & MT_EQUAL;
    MT_TRY(constant_for(c, &node->subject, constant, &bound->value));
    if (bound->value.kind == MT_VALUE_BOOL || bound->value.kind == MT_VALUE_LIST)
        return unordered_type(c);
    return MT_OK;
}

static mt_code compare_with_constant(mt_compiler *c, unsigned orders, mt_operand *subject,
                                     const mt_operand *constant)
{
    MT_TRY(mt_operand_to_test(c, subject, is_equality(orders) ? MT_NODE_MEMBER : MT_NODE_RANGE));
    mt_node *node = subject->node;
    if (node->kind == MT_NODE_RANGE)
        return set_bound(c, node, orders, constant);
    node->negated = orders == MT_UNEQUAL;
    node->set = (mt_set){.items = MT_NEW(&c->filter->arena, mt_value, 1), .count = 1};
    if (!node->set.items)
        return mt_out_of_memory(c->err);
    return constant_for(c, &node->subject, constant, node->set.items);
}

/* Fields compare if this is the same for both, and not MT_NONE. */
static mt_type comparable_as(const mt_subject *subject)
{
    mt_type type = subject->field->type;
    if (mt_type_is_integer(type) || mt_type_is_real(type))
        return MT_DOUBLE;
    if (mt_type_is_string(type))
        return MT_VARCHAR;
    return type == MT_BOOL || type == MT_TIMESTAMPTZ ? type : MT_NONE;
}

static mt_code compare_fields(mt_compiler *c, unsigned orders, mt_operand *left,
                              const mt_operand *right)
{
    if (!mt_operand_is_plain(left) || !mt_operand_is_plain(right))
        return mt_refuse(c, "a computed value is compared with a constant, not with a field");
    mt_type type = comparable_as(left->subject);
    if (type == MT_NONE || type != comparable_as(right->subject))
        return mt_refuse(c, "comparisons between %s and %s fields are not supported",
                         mt_type_name(left->subject->field->type),
                         mt_type_name(right->subject->field->type));
    if (type == MT_BOOL && !is_equality(orders))
        return unordered_type(c);
    MT_TRY(mt_operand_to_test(c, left, MT_NODE_FIELDS));
    left->node->fields.other = right->subject;
    left->node->fields.orders = orders;
    return MT_OK;
}

mt_code mt_apply_comparison(mt_compiler *c, unsigned orders, mt_operand *left, mt_operand *right)
{
    if (left->kind == MT_OPERAND_SUBJECT)
        return right->kind == MT_OPERAND_SUBJECT ? compare_fields(c, orders, left, right)
                                                 : compare_with_constant(c, orders, left, right);
    if (right->kind == MT_OPERAND_SUBJECT) {
        MT_TRY(compare_with_constant(c, mt_orders_mirror(orders), right, left));
        *left = *right;
        return MT_OK;
    }
    if (left->kind != MT_OPERAND_CONSTANT || right->kind != MT_OPERAND_CONSTANT ||
        left->from_template || right->from_template)
        return mt_refuse(c, "a comparison needs a field, or two constants");
    mt_order order = mt_value_order(&left->value, &right->value);
    if (order == MT_INCOMPARABLE)
        return mt_refuse(c, "these constants cannot be compared");
    if (left->value.kind == MT_VALUE_BOOL && !is_equality(orders))
        return unordered_type(c);
    left->value = mt_value_bool(order & orders);
    return MT_OK;
}

mt_code mt_apply_chain(mt_compiler *c, mt_operand *left, unsigned left_orders, mt_operand *middle,
                       unsigned right_orders, const mt_operand *right)
{
    if (left->kind != MT_OPERAND_CONSTANT || !mt_operand_is_plain(middle) ||
        right->kind != MT_OPERAND_CONSTANT)
        return mt_refuse(c, "a chained range is a field between two constants");
    if ((left_orders ^ right_orders) & MT_LESS)
        return mt_refuse(c, "a chained range runs in one direction");
    MT_TRY(mt_operand_to_test(c, middle, MT_NODE_RANGE));
    MT_TRY(set_bound(c, middle->node, mt_orders_mirror(left_orders), left));
    MT_TRY(set_bound(c, middle->node, right_orders, right));
    mt_order order = mt_value_order(&left->value, &right->value);
    if (order == MT_INCOMPARABLE)
        return mt_refuse(c, "invalid range: the bounds differ in type");
    if (!(order & left_orders & right_orders))
        return mt_refuse(c, "invalid range: nothing lies between the bounds");
    *left = *middle;
    return MT_OK;
}

mt_code mt_apply_in(mt_compiler *c, mt_operand *left, const mt_operand *right)
{
    if (!mt_operand_is_plain(left))
        return mt_refuse(c, "'in' needs a field or a path on its left");
    if (!mt_operand_is(right, MT_VALUE_LIST))
        return mt_refuse(c, "'in' needs a list on its right");
    const mt_subject *subject = left->subject;
    if (subject->type == MT_TEXT || subject->type == MT_GEOMETRY || subject->type == MT_TIMESTAMPTZ)
        return mt_refuse(c, "'in' does not apply to %s", mt_type_name(subject->type));
    MT_TRY(mt_operand_to_test(c, left, MT_NODE_MEMBER));
    return mt_constant_cast_items(c, constant_type(subject), subject->field->element_type,
                                  right->value, &left->node->set);
}

static mt_code add_regex(mt_compiler *c, mt_bytes pattern, const mt_regex **out)
{
    mt_filter *filter = c->filter;
    if (filter->regex_count == MT_FILTER_MAX_REGEXES)
        return mt_refuse(c, "the filter has more than %d regexes", MT_FILTER_MAX_REGEXES);
    mt_regex **regexes =
        mt_arena_grow(&filter->arena, filter->regexes, filter->regex_count, sizeof *regexes);
    if (!regexes)
        return mt_out_of_memory(c->err);
    filter->regexes = regexes;
    MT_TRY(mt_regex_compile(pattern, &regexes[filter->regex_count], c->err));
    *out = regexes[filter->regex_count++];
    return MT_OK;
}

mt_code mt_apply_pattern(mt_compiler *c, mt_node_kind kind, mt_operand *left,
                         const mt_operand *right)
{
    if (!mt_operand_is_plain(left) ||
        (!mt_type_is_string(left->subject->type) && left->subject->type != MT_JSON))
        return mt_refuse(c, "a pattern applies to a VarChar, a JSON path or a string element");
    if (!mt_operand_is(right, MT_VALUE_TEXT))
        return mt_refuse(c, "a pattern must be a string");
    if (right->value.text.size > MT_FILTER_MAX_PATTERN_BYTES)
        return mt_refuse(c, "the pattern is longer than %d bytes", MT_FILTER_MAX_PATTERN_BYTES);
    MT_TRY(mt_operand_to_test(c, left, kind));
    c->blame = right->place;
    if (kind == MT_NODE_REGEX)
        return add_regex(c, right->value.text, &left->node->regex);
    return mt_like_compile(right->value.text, &c->filter->arena, &left->node->like, c->err);
}

mt_code mt_apply_is_null(mt_compiler *c, mt_operand *operand)
{
    if (!mt_operand_is_plain(operand))
        return mt_refuse(c, "a null test needs a field or a path");
    return mt_operand_to_test(c, operand, MT_NODE_IS_NULL);
}

mt_code mt_apply_exists(mt_compiler *c, mt_operand *operand)
{
    if (!mt_operand_is_plain(operand) || operand->subject->type != MT_JSON ||
        !operand->subject->path.count)
        return mt_refuse(c, "'exists' needs a path in a JSON field");
    MT_TRY(mt_apply_is_null(c, operand));
    return mt_apply_not(c, operand);
}
