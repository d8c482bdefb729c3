/* What the parser shares with the code that gives its operators and functions their meaning.
 * There is no syntax tree: each operator is checked, and folded or turned into a node, as soon as
 * its operands have been read. */
#pragma once

#include "filter/lexer.h"
#include "filter/tree.h"

typedef struct {
    mt_filter *filter;
    const mt_filter_scope *scope;
    mt_err *err;
    mt_bytes rest;
    mt_token token;       /* The next one, not yet used. */
    const uint8_t *blame; /* The place in the text that an error would be about. */
    size_t depth, test_count, value_count, byte_count;
    mt_buffer scratch;
    const mt_template **templates; /* By name; sorted on first use. */
    const mt_zone *zone;           /* Loaded on first use. */
    const mt_field *analyzed;      /* The last field whose text was matched, */
    const mt_analyzer *analyzer;   /* and its analyzer. */
} mt_compiler;

typedef struct {
    enum {
        MT_OPERAND_CONSTANT,
        MT_OPERAND_INSTANT, /* ISO '...', as an integer. */
        MT_OPERAND_INTERVAL,
        MT_OPERAND_SUBJECT,
        MT_OPERAND_TEST,
    } kind;
    bool from_template;
    bool sampled; /* The test ends in random_sample. */
    const uint8_t *place;
    union {
        mt_value value;
        mt_interval interval;
        mt_subject *subject;
        mt_node *node;
    };
} mt_operand;

#define mt_refuse(compiler, ...) mt_fail((compiler)->err, MT_EPARAM, __VA_ARGS__)

static inline bool mt_operand_is(const mt_operand *operand, mt_value_kind kind)
{
    return operand->kind == MT_OPERAND_CONSTANT && operand->value.kind == kind;
}

/* True for a field or a path, with no further step. */
static inline bool mt_operand_is_plain(const mt_operand *operand)
{
    return operand->kind == MT_OPERAND_SUBJECT && operand->subject->step == MT_STEP_NONE;
}

/* operands.c. Every constant and list item is counted against the limit. */
mt_code mt_count_value(mt_compiler *c);
mt_code mt_operand_of_template(mt_compiler *c, mt_bytes name, mt_operand *out);
mt_code mt_operand_of_name(mt_compiler *c, mt_bytes name, mt_operand *out);
mt_code mt_operand_of_instant(mt_compiler *c, mt_bytes text, mt_operand *out);
mt_code mt_subject_descend(mt_compiler *c, mt_subject *subject, mt_bytes key, bool quoted);

/* Turns the operand into a new test, of its subject if it is one. */
mt_code mt_operand_to_test(mt_compiler *c, mt_operand *operand, mt_node_kind kind);

/* Checks that a constant suits a type, and converts it. */
mt_code mt_constant_cast(mt_compiler *c, mt_type type, mt_type element_type, mt_value *value);

/* Fills in a set's items from a list of constants, each cast to the type. */
mt_code mt_constant_cast_items(mt_compiler *c, mt_type type, mt_type element_type, mt_value list,
                               mt_set *out);

/* The result of an operator takes the place of its first operand. */

/* arithmetic.c */
mt_code mt_apply_arithmetic(mt_compiler *c, mt_arithmetic op, mt_operand *left, mt_operand *right);
mt_code mt_apply_sign(mt_compiler *c, const mt_token *sign, mt_operand *operand);

/* predicates.c */
mt_code mt_require_predicate(mt_compiler *c, mt_operand *operand);
mt_code mt_apply_not(mt_compiler *c, mt_operand *operand);
mt_code mt_apply_logic(mt_compiler *c, mt_node_kind kind, mt_operand *left, mt_operand *right);
mt_code mt_apply_comparison(mt_compiler *c, unsigned orders, mt_operand *left, mt_operand *right);
mt_code mt_apply_chain(mt_compiler *c, mt_operand *left, unsigned left_orders, mt_operand *middle,
                       unsigned right_orders, const mt_operand *right);
mt_code mt_apply_in(mt_compiler *c, mt_operand *left, const mt_operand *right);
mt_code mt_apply_pattern(mt_compiler *c, mt_node_kind kind, mt_operand *left,
                         const mt_operand *right);
mt_code mt_apply_is_null(mt_compiler *c, mt_operand *operand);
mt_code mt_apply_exists(mt_compiler *c, mt_operand *operand);

/* functions.c */
enum { MT_MOST_ARGUMENTS = 3 };

typedef struct mt_builtin {
    const char *name;
    size_t argument_count;
    mt_code (*apply)(mt_compiler *c, const struct mt_builtin *builtin, mt_operand *arguments);
    int variant;
    const char
        *option; /* Unless NULL, one more argument may follow: with this name, or blank for none. */
} mt_builtin;

mt_code mt_builtin_find(mt_compiler *c, mt_bytes name, const mt_builtin **out);
