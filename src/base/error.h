/* An error keeps its Milvus code and gains context as it rises:
 * "refresh 7: manifest m.avro: truncated". */
#pragma once

#include "mtable/types.h"

#define MT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define MT_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define MT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void mt_err_set(mt_err *err, mt_code code, const char *format, ...) MT_PRINTF(3);
void mt_err_prefix(mt_err *err, const char *format, ...) MT_PRINTF(2);

/* Lets compilers and analysers see that a failure is never MT_OK. */
static inline mt_code mt_failure_code(const mt_err *err)
{
    if (err->code == MT_OK)
        __builtin_unreachable();
    return err->code;
}

/* mt_fail sets the cause and mt_wrap prepends "context: ". Both give the error's code. */
#define mt_fail(err, code, ...) (mt_err_set(err, code, __VA_ARGS__), mt_failure_code(err))
#define mt_wrap(err, ...) (mt_err_prefix(err, __VA_ARGS__), mt_failure_code(err))
#define mt_out_of_memory(err) (mt_err_set(err, MT_EMEMORY, "out of memory"), MT_EMEMORY)

/* Returns a failure at once. For functions that have nothing to release. */
#define MT_TRY(call)                \
    do {                            \
        mt_code mt_try_code = call; \
        if (mt_try_code != MT_OK)   \
            return mt_try_code;     \
    } while (0)
