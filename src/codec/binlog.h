/* The event framing of Milvus's legacy binlogs, which wraps Parquet files. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum { MT_BINLOG_DELETE_EVENT = 2 };

typedef struct {
    mt_cursor events; /* No bytes are left after the last one. */
    bool multi_field; /* Payloads have a column for each part of a record, not one of text. */
} mt_binlog;

bool mt_is_binlog(mt_bytes content);

/* Reads the descriptor event. The log borrows the content. */
mt_code mt_binlog_open(mt_bytes content, mt_binlog *out, mt_err *err);

/* Gives the next event's payload; the event must be of that type. */
mt_code mt_binlog_next(mt_binlog *log, int type, mt_bytes *payload, mt_err *err);
