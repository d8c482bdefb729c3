"""Collections over Parquet folders and Iceberg tables."""

import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from pymilvus import MilvusException

from support.common import changes, records
from support.encodings import Field
from support.server import index_and_load, refresh, schema_for, try_refresh

KEY = "__virtual_pk__"
PARQUET, ICEBERG = '{"format":"parquet"}', '{"format":"iceberg-table"}'
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def at_snapshot(snapshot_id):
    return json.dumps({"format": "iceberg-table", "snapshot_id": snapshot_id})


def field_of(name, kind):
    """`kind` is a type, with the dimension or the element type after a colon."""
    kind, _, detail = kind.partition(":")
    params = {"max_length": 64} if "VarChar" in (kind, detail) else {}
    if kind == "Array":
        return Field(0, name, kind, element=detail, params=params | {"max_capacity": 64})
    return Field(0, name, kind, params={"dim": int(detail)} if detail else params)


def declare(client, name, source, kinds, spec=PARQUET, prefix="", **options):
    fields = [field_of(*item) for item in kinds.items()]
    schema = schema_for(source, fields, prefix=prefix, spec=spec)
    client.create_collection(name, schema=schema, **options)


def open_lake(client, name, *arguments, **options):
    declare(client, name, *arguments, **options)
    job = refresh(client, name)
    index_and_load(client, name)
    return job


def move(client, name, source="", spec=PARQUET):
    """(kept, updated, added, dropped) of a refresh that must succeed."""
    job = try_refresh(client, name, source, spec)
    assert job.state == "RefreshCompleted", job.reason
    return changes(client, job)


def failure(client, name, source="", spec=PARQUET):
    """Why a refresh, or the call that starts it, fails."""
    try:
        job = try_refresh(client, name, source, spec)
    except MilvusException as error:
        return error.message
    assert job.state == "RefreshFailed"
    return job.reason


def fetch(client, name, fields=("*",)):
    return list(client.query(name, "", output_fields=list(fields), limit=16384))


def tuples(found, *fields):
    """In the order of the first field."""
    return sorted((tuple(row[field] for field in fields) for row in found), key=lambda row: row[0])


def served(client, name, *fields):
    return tuples(fetch(client, name, fields), *fields)


def keys_by_id(client, name):
    return dict(served(client, name, "id", KEY))


def printed(source, *options):
    """What `query` prints, without the keys."""
    found = records("query", source, *options)
    return [{name: value for name, value in row.items() if name != KEY} for row in found]


def ids_in(source, *options):
    return sorted(row["id"] for row in records("query", source, "--fields", "id", *options))


def derived_types(source, *options):
    (report,) = records("inspect", source, *options)
    return {field["field"]: field["type"] for field in report["fields"]}


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def microseconds(moment):
    """Of ISO 8601 text, a date, or a time that is in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(str(moment))
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
