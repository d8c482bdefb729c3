/* Folds arithmetic on constants, and records the one step that a field may take. */
#include <math.h>

#include "filter/compiler.h"

static mt_code check_right_operand(mt_compiler *c, mt_arithmetic op, const mt_value *value)
{
    if (!mt_value_is_number(value))
        return mt_refuse(c, "arithmetic needs numbers");
    if (op >= MT_OP_MODULO && value->kind != MT_VALUE_INT)
        return mt_refuse(c, "modulo and bit operators need integers");
    if ((op == MT_OP_DIVIDE || op == MT_OP_MODULO) && mt_value_as_real(value) == 0)
        return mt_refuse(c, "cannot %s by zero", op == MT_OP_DIVIDE ? "divide" : "modulo");
    if ((op == MT_OP_SHIFT_LEFT || op == MT_OP_SHIFT_RIGHT) && (uint64_t)value->integer > 63)
        return mt_refuse(c, "a shift must be from 0 to 63");
    return MT_OK;
}

static mt_code fold(mt_compiler *c, mt_arithmetic op, mt_operand *left, const mt_operand *right)
{
    if (left->from_template || right->from_template)
        return mt_refuse(c, "arithmetic on a template needs a field as its other operand");
    MT_TRY(check_right_operand(c, op, &right->value));
    left->value = mt_value_compute(op, &left->value, &right->value);
    if (left->value.kind == MT_VALUE_NULL)
        return mt_refuse(c, "arithmetic needs numbers, and modulo and bit operators need integers");
    if (!isfinite(mt_value_as_real(&left->value)))
        return mt_refuse(c, "the result is not a finite number");
    return MT_OK;
}

static mt_code add_step(mt_compiler *c, mt_arithmetic op, mt_subject *subject, mt_value operand)
{
    mt_type type = subject->type;
    if (op == MT_OP_POWER)
        return mt_refuse(c, "** takes constants only");
    if (operand.kind == MT_VALUE_BOOL && op >= MT_OP_BIT_AND)
        return mt_refuse(c, "a bit test needs parentheses, as in (n & 1) == 1");
    if (!mt_type_is_integer(type) && !mt_type_is_real(type) && type != MT_JSON)
        return mt_refuse(c, "arithmetic needs numbers, not %s", mt_type_name(type));
    MT_TRY(mt_constant_cast(c, mt_type_is_integer(type) ? MT_INT64 : type, MT_NONE, &operand));
    MT_TRY(check_right_operand(c, op, &operand));
    subject->step = MT_STEP_ARITHMETIC;
    subject->op = op;
    subject->operand = operand;
    return MT_OK;
}

static mt_code add_interval(mt_compiler *c, mt_arithmetic op, mt_operand *left, mt_interval by)
{
    if (!mt_operand_is_plain(left) || left->subject->type != MT_TIMESTAMPTZ ||
        (op != MT_OP_ADD && op != MT_OP_SUBTRACT))
        return mt_refuse(c, "one INTERVAL can be added to or taken from a Timestamptz field");
    left->subject->step = MT_STEP_INTERVAL;
    left->subject->interval = op == MT_OP_ADD ? by : (mt_interval){-by.months, -by.micros};
    return MT_OK;
}

mt_code mt_apply_arithmetic(mt_compiler *c, mt_arithmetic op, mt_operand *left, mt_operand *right)
{
    if (right->kind == MT_OPERAND_INTERVAL)
        return add_interval(c, op, left, right->interval);
    if (left->kind == MT_OPERAND_CONSTANT && right->kind == MT_OPERAND_CONSTANT)
        return fold(c, op, left, right);
    if (mt_operand_is_plain(left) && right->kind == MT_OPERAND_CONSTANT)
        return add_step(c, op, left->subject, right->value);
    if (left->kind != MT_OPERAND_CONSTANT || !mt_operand_is_plain(right))
        return mt_refuse(c, "arithmetic is one step, between a field and a constant");
    if (op != MT_OP_ADD && op != MT_OP_MULTIPLY)
        return mt_refuse(c, "the constant may come first only for + and *");
    MT_TRY(add_step(c, op, right->subject, left->value));
    *left = (mt_operand){.kind = right->kind, .place = left->place, .subject = right->subject};
    return MT_OK;
}

mt_code mt_apply_sign(mt_compiler *c, const mt_token *sign, mt_operand *operand)
{
    if (operand->kind != MT_OPERAND_CONSTANT || operand->from_template)
        return mt_refuse(c, "unary %.*s takes a constant", MT_QUOTE(sign->text));
    bool complement = sign->kind == MT_TOKEN_COMPLEMENT;
    mt_operand by = {.value = mt_value_int(complement || sign->detail == MT_OP_SUBTRACT ? -1 : 1)};
    return fold(c, complement ? MT_OP_BIT_XOR : MT_OP_MULTIPLY, operand, &by);
}
