#include "server/rest/buckets.h"

#include <inttypes.h>

#include "server/reads.h"
#include "server/rest/rows.h"

/* `name` is the key under which each item names what to sort by. */
static mt_ordering read_ordering(mt_body list, const char *name, const char *optional)
{
    size_t count = mt_body_count(list);
    mt_sort *items = MT_NEW(list.arena, mt_sort, count);
    for (size_t i = 0; items && i < count; i++) {
        mt_body item = mt_body_item(list, i);
        mt_body_expect(item, name, optional);
        items[i].field = mt_body_text(item, name);
        items[i].descending = mt_body_choice(item, "direction", "asc desc", 1);
        items[i].nulls_first = mt_body_flag(item, "nullFirst");
    }
    return (mt_ordering){items, items ? count : 0};
}

static void read_metrics(mt_body object, mt_bucketing *level)
{
    if (!mt_body_is(object, json_type_object))
        return;
    mt_bucket_metric *items =
        MT_NEW(object.arena, mt_bucket_metric, (size_t)json_object_object_length(object.json));
    if (!(level->metrics = items))
        return;
    json_object_iter member;
    json_object_object_foreachC (object.json, member) {
        mt_body metric = mt_body_under(object, member.key, member.val);
        mt_body_expect(metric, "op fieldName", "");
        items[level->metric_count++] = (mt_bucket_metric){member.key, mt_body_text(metric, "op"),
                                                          mt_body_text(metric, "fieldName")};
    }
}

const mt_bucketing *mt_body_bucketing(mt_body body)
{
    if (!mt_body_expect(body, "fields size", "searchSize metrics order topHits subAggregation"))
        return NULL;
    mt_bucketing *level = MT_NEW(body.arena, mt_bucketing, 1);
    if (!level)
        return NULL;
    level->fields = mt_body_names(body, "fields");
    level->size = (size_t)mt_body_integer(body, "size", 1, 1);
    level->search_size = (size_t)mt_body_integer(body, "searchSize", 0, 0);
    read_metrics(mt_body_member(body, "metrics"), level);
    level->order = read_ordering(mt_body_member(body, "order"), "key", "direction");
    mt_body top = mt_body_member(body, "topHits");
    if (mt_body_expect(top, "size", "sort")) {
        level->top_hits = (size_t)mt_body_integer(top, "size", 1, 1);
        level->hit_order =
            read_ordering(mt_body_member(top, "sort"), "fieldName", "direction nullFirst");
    }
    level->inner = mt_body_bucketing(mt_body_member(body, "subAggregation"));
    return level;
}

static void add_value(mt_rest_call *call, const char *key, mt_value value)
{
    mt_reply_key(call->out, key);
    if (value.kind == MT_VALUE_INT && call->style.int64_as_text)
        mt_buffer_format(call->out, "\"%" PRId64 "\"", value.integer);
    else
        mt_value_json(value, call->out);
}

static void add_key(mt_rest_call *call, const mt_field *fields, size_t count, const mt_value *key)
{
    mt_reply_open(call->out, "key", '[');
    for (size_t i = 0; i < count; i++) {
        mt_reply_open(call->out, NULL, '{');
        mt_reply_text(call->out, "fieldName", fields[i].name);
        add_value(call, "fieldId", (mt_value){MT_VALUE_INT, .integer = fields[i].id});
        add_value(call, "value", key[i]);
        mt_reply_close(call->out, '}');
    }
    mt_reply_close(call->out, ']');
}

/* The buckets inside `outer`, which are of that level. `fields` starts with the level's. */
static mt_code add_buckets(mt_rest_call *call, const mt_batch *batch, const char *key,
                           const mt_bucketing *level, const mt_field *fields,
                           const mt_bucket *outer, mt_err *err)
{
    mt_buffer *out = call->out;
    mt_reply_open(out, key, '[');
    for (size_t b = 0; level && b < outer->inner_count; b++) {
        const mt_bucket *bucket = &outer->inner[b];
        mt_reply_open(out, NULL, '{');
        add_key(call, fields, level->fields.count, bucket->key);
        add_value(call, "count", (mt_value){MT_VALUE_INT, .integer = (int64_t)bucket->count});
        mt_reply_open(out, "metrics", '{');
        for (size_t i = 0; i < level->metric_count; i++)
            add_value(call, level->metrics[i].alias, bucket->metrics[i]);
        mt_reply_close(out, '}');
        mt_reply_open(out, "hits", '[');
        for (size_t i = 0; i < bucket->row_count; i++)
            MT_TRY(mt_reply_row(call, batch, bucket->rows[i], err));
        mt_reply_close(out, ']');
        MT_TRY(add_buckets(call, batch, "subGroups", level->inner, fields + level->fields.count,
                           bucket, err));
        mt_reply_close(out, '}');
    }
    mt_reply_close(out, ']');
    return mt_reply_check(out, err);
}

mt_code mt_reply_buckets(mt_rest_call *call, const mt_bucketing *request, mt_err *err)
{
    const mt_result_info *info = mt_result_describe(call->result);
    mt_batch batch; /* Of every row, since buckets name theirs in any order. */
    MT_TRY(mt_result_check_size(info, err));
    MT_TRY(mt_result_next(call->result, MT_NO_LIMIT, &batch, err));
    mt_reply_open(call->out, "data", '[');
    for (size_t q = 0; q < info->query_count; q++) {
        mt_reply_open(call->out, NULL, '{');
        MT_TRY(add_buckets(call, &batch, "buckets", request, info->group_fields, &info->buckets[q],
                           err));
        mt_reply_close(call->out, '}');
    }
    mt_reply_close(call->out, ']');
    mt_reply_open(call->out, "aggTopks", '[');
    for (size_t q = 0; q < info->query_count; q++)
        mt_reply_integer(call->out, NULL, (int64_t)info->buckets[q].inner_count);
    mt_reply_close(call->out, ']');
    return MT_OK;
}
