#include "codec/binlog.h"

#include "base/json.h"
#include "base/text.h"

enum {
    MAGIC = 0x00FFFABC,
    DESCRIPTOR_EVENT = 0,
    HEADER_SIZE = 17,
    DESCRIPTOR_FIXED_SIZE = 52 + 8, /* IDs, times and type, then each event type's fixed size. */
    EVENT_FIXED_SIZE = 16,
};

bool mt_is_binlog(mt_bytes content)
{
    mt_cursor in = mt_cursor_over(content);
    return mt_take_uint(&in, 4) == MAGIC;
}

/* The header's next-position field is often -1, so only lengths are trusted. */
static mt_code take_event(mt_cursor *in, int expected, size_t fixed_size, mt_cursor *body,
                          mt_err *err)
{
    mt_take(in, 8);
    int type = (int)mt_take_uint(in, 1);
    uint64_t length = mt_take_uint(in, 4);
    mt_take(in, 4);
    *body = mt_cursor_over(mt_take_bytes(in, length - HEADER_SIZE));
    mt_take(body, fixed_size);
    if (in->bad || body->bad)
        return mt_fail(err, MT_ECORRUPT, "a binlog event is truncated");
    if (type != expected)
        return mt_fail(err, MT_ECORRUPT, "a binlog event has type %d instead of %d", type,
                       expected);
    return MT_OK;
}

mt_code mt_binlog_open(mt_bytes content, mt_binlog *out, mt_err *err)
{
    *out = (mt_binlog){.events = mt_cursor_over(content)};
    mt_take(&out->events, 4);
    mt_cursor descriptor;
    MT_TRY(take_event(&out->events, DESCRIPTOR_EVENT, DESCRIPTOR_FIXED_SIZE, &descriptor, err));
    mt_bytes text = mt_take_bytes(&descriptor, mt_take_uint(&descriptor, 4));
    if (descriptor.bad || out->events.left == 0)
        return mt_fail(err, MT_ECORRUPT, "the binlog is truncated");
    if (text.size == 0)
        return MT_OK;

    json_object *extras;
    if (mt_json_parse(text, &extras, err))
        return mt_wrap(err, "the binlog's descriptor");
    bool encrypted = mt_json_member(extras, "edek") || mt_json_member(extras, "encryption_zone");
    out->multi_field =
        mt_bytes_equal(mt_json_text(mt_json_member(extras, "version")), mt_text("MULTI_FIELD"));
    json_object_put(extras);
    return encrypted ? mt_fail(err, MT_EPARAM, "encrypted binlogs are not supported") : MT_OK;
}

mt_code mt_binlog_next(mt_binlog *log, int type, mt_bytes *payload, mt_err *err)
{
    mt_cursor body;
    MT_TRY(take_event(&log->events, type, EVENT_FIXED_SIZE, &body, err));
    *payload = (mt_bytes){body.next, body.left};
    return MT_OK;
}
