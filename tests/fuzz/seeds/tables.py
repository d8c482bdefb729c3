"""Seeds in the formats of tables, and the descriptions of their parts."""

import io
import struct
import uuid
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fuzz.seeds import milvus
from pymtable._parts import split
from support import crafted_parquet, old_parquet
from support.iceberg import Table

NUMBERS = [0, 1, None, 100, 1, 1, 7, None, 3, 2, 1, 0]
DELTAS = ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
PARTITION_VALUES = {
    "boolean": True,
    "long": 7,
    "float": 0.5,
    "double": 0.25,
    "string": "a b",
    "date": date(2025, 1, 1),
    "timestamptz": datetime(2025, 1, 1, tzinfo=UTC),
    "uuid": uuid.UUID(int=7).bytes,
    "decimal(9, 2)": Decimal("1.25"),
}


def columns() -> Iterator[tuple[Any, list[str]]]:
    """Each with the encodings that suit it, besides PLAIN and a dictionary."""

    def of(make: Any, kind: Any) -> Any:
        return pa.array([None if n is None else make(n) for n in NUMBERS], kind)

    for kind in (pa.int32(), pa.int64()):
        yield of(int, kind), ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
    yield of(bool, pa.bool_()), ["RLE"]
    yield of(float, pa.float32()), ["BYTE_STREAM_SPLIT"]
    yield of(str, pa.string()), DELTAS
    yield of(lambda n: struct.pack("<4f", n, 1, 2, 3), pa.binary(16)), ["DELTA_BYTE_ARRAY"]
    yield of(lambda n: [n, 1, 2, 3], pa.list_(pa.float32())), ["BYTE_STREAM_SPLIT"]
    yield of(lambda n: ["a", None][: n % 3], pa.list_(pa.string())), DELTAS
    for kind in (
        *(pa.uint8(), pa.uint64(), pa.float64(), pa.date32(), pa.time32("ms"), pa.time64("ns")),
        *(pa.timestamp("ms"), pa.timestamp("ns", "UTC"), pa.decimal128(5, 2), pa.decimal256(50, 9)),
    ):
        yield of(int, kind), []
    for kind in (pa.float64(), pa.int8(), pa.uint8(), pa.int64()):
        yield of(lambda n: [n, 1, 2, 3], pa.list_(kind)), []
    yield of(np.float16, pa.float16()), []
    yield of(lambda n: list(np.full(4, n, np.float16)), pa.list_(pa.float16())), []
    yield of(lambda n: uuid.UUID(int=n).bytes, pa.uuid()), []
    yield of(lambda n: f'{{"a":[{n}]}}', pa.json_()), []
    yield of(lambda n: f"POLYGON ((0 0, {n} 1, 1 1, 0 0))", pa.string()), []
    yield of(lambda n: struct.pack("<BIdd", 1, 1, n, 2), pa.binary()), []
    yield of(lambda n: struct.pack("<If", n, 1), pa.binary()), []
    yield of(lambda n: [[n], [], None], pa.list_(pa.list_(pa.int32()))), []
    yield of(lambda n: {"a": n, "b": "c"}, None), []
    yield of(lambda n: [("k", n)], pa.map_(pa.string(), pa.int32())), []
    yield pa.nulls(3), []


def written(values: Any, required: bool = False, **options: Any) -> bytes:
    values = values.drop_null() if required else values
    table = pa.table([values], pa.schema([pa.field("c", values.type, not required)]))
    out = io.BytesIO()
    small_pages = {"data_page_size": 1, "write_batch_size": 4, "compression": "none"}
    pq.write_table(table, out, store_schema=False, **small_pages | options)
    return out.getvalue()


def parquet(scratch: Path) -> Iterator[bytes]:
    for values, encodings in columns():
        yield written(values)
        yield written(values, use_dictionary=False, write_statistics=False, row_group_size=8)
        for encoding in encodings:
            options = {"use_dictionary": False, "column_encoding": encoding}
            yield written(values, False, data_page_version="2.0", **options)
            yield written(values, True, **options)
    numbers = pa.array(NUMBERS * 4)
    for codec in ("snappy", "gzip", "brotli", "lz4", "zstd"):
        yield written(numbers, compression=codec, write_batch_size=24, data_page_version="2.0")
        yield written(numbers, True, compression=codec, write_batch_size=24, use_dictionary=False)
    vectors = pa.array([[n, 1, 2, 3] for n in range(24)], pa.list_(pa.float32()))
    for codec in ("none", "zstd"):
        yield written(vectors, compression=codec, write_batch_size=16, use_dictionary=False)
    yield written(numbers, write_batch_size=24, write_page_checksum=True)
    yield written(numbers.cast(pa.timestamp("us")), use_deprecated_int96_timestamps=True)
    yield written(pa.array([1, 2], pa.decimal128(5, 2)), store_decimal_as_integer=True)
    lists = [[1.0, 2.0, 3.0, 4.0], None, [5.0, 6.0, 7.0, 8.0], []] * 2
    yield old_parquet.write_old(scratch, {"c": (crafted_parquet.FLOAT, lists)}, 3).read_bytes()


def table_with_deletes(folder: Path, kind: str, version: int = 2, codec: str = "null") -> Any:
    table = Table(folder, {"id": "long", "p": kind, "v": ["float"]}, version, codec)
    table.partition_by("p")
    data = table.data({"id": [1, 2], "v": [[1, 2], [3, 4]]}, [PARTITION_VALUES[kind]])
    table.commit(data)
    if version > 1:
        table.commit(table.positions({data: [0]}), table.equality({"id": [2]}, data.partition))
    return table


def iceberg(scratch: Path) -> Iterator[bytes]:
    forms = [(kind, 2, "null") for kind in PARTITION_VALUES]
    for number, form in enumerate([*forms, ("long", 1, "null"), ("string", 1, "deflate")]):
        table = table_with_deletes(scratch / str(number), *form)
        if number % 2:
            table.add_column("s", {"a": "int"})
            table.add_column("added", "long")
            table.column("added")["initial-default"] = 5
            table.properties["schema.name-mapping.default"] = '[{"field-id":1,"names":["id"]}]'
        files = [table.publish(), table.snapshots[-1]["manifest-list"]]
        files.append(table.manifests[0][0]["manifest_path"])
        yield b"\n--\n".join(Path(path).read_bytes() for path in files)


def parts(scratch: Path) -> Iterator[bytes]:
    """Without the writer's version and the hash."""
    table = table_with_deletes(scratch / "iceberg", "string")
    for source in (milvus.write_sample(scratch / "milvus"), table.publish()):
        for part in split(source, {}).parts:
            yield part.description.partition(b"\0")[2][:-8]
