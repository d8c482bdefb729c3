#include "audit/export.h"

#include <errno.h>

#include "model/sparse.h"
#include "model/type.h"

typedef struct mt_export_lane {
    mt_parquet_group group;
    mt_parquet_output *leaves;
} lane_state;

static void describe_values(const mt_field *field, mt_parquet_output *out)
{
    mt_parquet_leaf *leaf = &out->leaf;
    switch (field->type) {
    case MT_BOOL: leaf->type = MT_PARQUET_BOOLEAN; break;
    case MT_INT8_VECTOR:
    case MT_INT8:
        out->meaning = MT_PARQUET_AS_INT8;
        leaf->type = MT_PARQUET_INT32;
        break;
    case MT_INT16:
        out->meaning = MT_PARQUET_AS_INT16;
        leaf->type = MT_PARQUET_INT32;
        break;
    case MT_INT32: leaf->type = MT_PARQUET_INT32; break;
    case MT_TIMESTAMPTZ:
        out->meaning = MT_PARQUET_AS_UTC_MICROS;
        leaf->type = MT_PARQUET_INT64;
        break;
    case MT_INT64: leaf->type = MT_PARQUET_INT64; break;
    case MT_DOUBLE: leaf->type = MT_PARQUET_DOUBLE; break;
    case MT_FLOAT:
    case MT_FLOAT_VECTOR:
    case MT_FLOAT16_VECTOR:
    case MT_BFLOAT16_VECTOR: leaf->type = MT_PARQUET_FLOAT; break;
    case MT_BINARY_VECTOR:
        leaf->type = MT_PARQUET_FIXED_LEN_BYTE_ARRAY;
        leaf->width = mt_type_width(field->type, field->dim);
        break;
    default: leaf->type = MT_PARQUET_BYTE_ARRAY; leaf->is_string = field->type != MT_GEOMETRY;
    }
    leaf->list_depth += mt_type_widens_to_float(field->type);
    out->uncompressed =
        field->type == MT_FLOAT_VECTOR; /* It would save a tenth, at thrice the time. */
}

/* Gives how many leaves it has. */
static size_t describe(const mt_field *field, mt_arena *arena, mt_parquet_output *out)
{
    *out = (mt_parquet_output){
        {field->parent ? field->parent : field->name, .field_id = -1},
        field->nullable,
        .member = field->parent ? mt_arena_text(arena, mt_field_member_name(field)) : NULL};
    if (field->type == MT_SPARSE_VECTOR) {
        out->leaf.list_depth = 1;
        out[1] = out[0];
        out[0].member = "index";
        out[0].leaf.type = MT_PARQUET_INT32;
        out[0].meaning = MT_PARQUET_AS_UINT32;
        out[1].member = "value";
        out[1].leaf.type = MT_PARQUET_FLOAT;
        return 2;
    }
    mt_field inner = *field;
    while (inner.type == MT_ARRAY || inner.type == MT_ARRAY_OF_VECTOR) {
        inner = mt_field_element(&inner);
        out->optional |= 1U << ++out->leaf.list_depth;
    }
    describe_values(&inner, out);
    return 1;
}

/* The rows of `like` as lists, which hold `count` values in all. The caller sets the offsets. */
static mt_column *new_lists(const mt_column *like, size_t count, size_t width, uint8_t *data,
                            mt_arena *arena)
{
    mt_column *lists = MT_NEW(arena, mt_column, 2);
    if (lists) {
        lists[0] = (mt_column){MT_LAYOUT_LIST, .rows = like->rows, like->valid,
                               MT_NEW(arena, int64_t, like->rows + 1), .child = &lists[1]};
        lists[1] = (mt_column){MT_LAYOUT_FIXED, .width = width, count,
                               .data = data ? data : mt_arena_alloc(arena, count, width)};
    }
    return arena->failed ? NULL : lists;
}

static const mt_column *split_sparse(const mt_column *vectors, size_t member, mt_arena *arena)
{
    size_t count = (size_t)vectors->offsets[vectors->rows] / sizeof(mt_sparse_entry);
    mt_column *lists = new_lists(vectors, count, sizeof(float), NULL, arena);
    for (size_t row = 0; lists && row <= vectors->rows; row++)
        lists->offsets[row] = vectors->offsets[row] / (int64_t)sizeof(mt_sparse_entry);
    for (size_t i = 0; lists && i < count; i++)
        memcpy(lists->child->data + i * sizeof(float),
               vectors->data + i * sizeof(mt_sparse_entry) + member * sizeof(float), sizeof(float));
    return lists;
}

/* With each dense vector as a list of numbers. */
static const mt_column *unfold(const mt_field *field, const mt_column *column, mt_arena *arena)
{
    if (column->layout == MT_LAYOUT_LIST) {
        mt_field element = mt_field_element(field);
        mt_column *copy = MT_NEW(arena, mt_column, 1);
        if (copy) {
            *copy = *column;
            copy->child = (mt_column *)unfold(&element, column->child, arena);
        }
        return copy;
    }
    if (!mt_type_widens_to_float(field->type))
        return column;
    bool halves = field->type == MT_FLOAT16_VECTOR || field->type == MT_BFLOAT16_VECTOR;
    size_t count = column->rows * field->dim;
    mt_column *lists = new_lists(column, count, field->type == MT_INT8_VECTOR ? 1 : sizeof(float),
                                 halves ? NULL : column->data, arena);
    for (size_t row = 0; lists && row <= column->rows; row++)
        lists->offsets[row] = (int64_t)(row * field->dim);
    if (lists && halves && count)
        mt_vector_widen(field->type, column->data, count, (float *)lists->child->data);
    return lists;
}

static mt_code put(const mt_export *export, mt_bytes bytes, mt_err *err)
{
    return fwrite(bytes.data, 1, bytes.size, export->file) == bytes.size
               ? MT_OK
               : mt_fail(err, MT_EIO, "cannot write the rows: %s", strerror(errno));
}

static mt_code begin(void *context, const mt_field *fields, size_t count, size_t lanes, mt_err *err)
{
    mt_export *export = context;
    mt_parquet_output *leaves = MT_NEW(&export->arena, mt_parquet_output, 2 * count);
    if (!leaves || !(export->lanes = MT_NEW(&export->arena, lane_state, lanes)))
        return mt_out_of_memory(err);
    export->fields = fields;
    export->field_count = count;
    export->footer.columns = leaves;
    for (size_t f = 0; f < count; f++)
        export->footer.column_count +=
            describe(&fields[f], &export->arena, leaves + export->footer.column_count);
    for (size_t i = 0; i < export->footer.column_count; i++) /* The footer outlasts the fields. */
        leaves[i].leaf.name = mt_arena_string(&export->arena, leaves[i].leaf.name);
    for (; export->lane_count < lanes; export->lane_count++)
        export->lanes[export->lane_count].leaves =
            MT_NEW(&export->arena, mt_parquet_output, export->footer.column_count);
    MT_TRY(mt_arena_check(&export->arena, err));
    return put(export, mt_parquet_footer_begin(&export->footer), err);
}

static mt_code prepare(void *context, size_t lane, const mt_column *columns, mt_err *err)
{
    const mt_export *export = context;
    lane_state *state = &export->lanes[lane];
    mt_parquet_output *leaf =
        memcpy(state->leaves, export->footer.columns, export->footer.column_count * sizeof *leaf);
    mt_arena scratch = {0};
    for (size_t f = 0; f < export->field_count; f++) {
        bool sparse = export->fields[f].type == MT_SPARSE_VECTOR;
        if (sparse)
            leaf++->values = split_sparse(&columns[f], 0, &scratch);
        leaf++->values = sparse ? split_sparse(&columns[f], 1, &scratch)
                                : unfold(&export->fields[f], &columns[f], &scratch);
    }
    mt_code rc = scratch.failed
                     ? mt_out_of_memory(err)
                     : mt_parquet_group_encode(state->leaves, export->footer.column_count, 0,
                                               columns->rows, &state->group, err);
    mt_arena_release(&scratch);
    return rc;
}

static mt_code deliver(void *context, size_t lane, mt_err *err)
{
    mt_export *export = context;
    const mt_parquet_group *group = &export->lanes[lane].group;
    mt_parquet_footer_add(&export->footer, group);
    return put(export, mt_buffer_bytes(&group->pages), err);
}

mt_stream_sink mt_export_sink(mt_export *export)
{
    return (mt_stream_sink){export, true, begin, prepare, deliver};
}

mt_code mt_export_finish(mt_export *export, mt_code rc, mt_err *err)
{
    mt_buffer end = {0};
    if (!rc && !(rc = mt_parquet_footer_write(&export->footer, &end, err)))
        rc = put(export, mt_buffer_bytes(&end), err);
    mt_buffer_free(&end);
    mt_parquet_footer_free(&export->footer);
    for (size_t i = 0; i < export->lane_count; i++)
        mt_parquet_group_free(&export->lanes[i].group);
    mt_arena_release(&export->arena);
    return rc;
}
