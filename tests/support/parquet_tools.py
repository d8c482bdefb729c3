"""What the Parquet tests share: running the tools, pyarrow's view of each leaf, seeded tables."""

import json
import random
import struct
import subprocess
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from support.paths import tool

ECORRUPT = 1009
EPARAM = 1100
NUMBER_FORMATS = {"BOOLEAN": "?", "INT32": "i", "INT64": "q", "FLOAT": "f", "DOUBLE": "d"}
CODECS = ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]

# Each type, a maker of its values, and the encodings it has besides PLAIN and dictionaries.
SPLIT, DELTA, PREFIX = "BYTE_STREAM_SPLIT", "DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"
TYPES = [
    (pa.bool_(), lambda r: r.random() < 0.3, ["RLE"]),
    (pa.int32(), lambda r: r.getrandbits(32) - 2**31, [DELTA, SPLIT]),
    (pa.int64(), lambda r: r.getrandbits(64) - 2**63, [DELTA, SPLIT]),
    (pa.int64(), lambda r: r.randrange(5), [DELTA]),
    (pa.float32(), lambda r: r.random(), [SPLIT]),
    (pa.float64(), lambda r: r.random(), [SPLIT]),
    (pa.binary(2), lambda r: r.randbytes(2), [SPLIT]),
    (pa.binary(13), lambda r: bytes(r.choices(b"ab", k=13)), [SPLIT, PREFIX]),
    (pa.string(), lambda r: "é" * r.randrange(25), ["DELTA_LENGTH_BYTE_ARRAY", PREFIX]),
    (pa.binary(), lambda r: r.randbytes(r.randrange(70)), [PREFIX]),
]


def run(name, *arguments):
    done = subprocess.run([tool(name), *map(str, arguments)], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def dump(*arguments):
    """One result for each file."""
    results = [json.loads(line) for line in run("parquet_dump", *arguments).splitlines()]
    for result in results:
        result["message"] = bytes.fromhex(result.get("message", "")).decode()
    return results


def rows_of(column):
    """A dumped column as nested lists of bytes, with None for nulls."""
    count, width = column["rows"], column["width"]
    data = rows_of(column["child"]) if "child" in column else bytes.fromhex(column["data"])
    if width:
        offsets = range(0, (count + 1) * width, width)
    else:
        offsets = struct.unpack(f"<{count + 1}q", bytes.fromhex(column["offsets"]))
    assert (offsets[0], offsets[-1]) == (0, len(data))
    rows = [data[start:end] for start, end in pairwise(offsets)]
    valid = bytes.fromhex(column.get("valid", ""))
    for i in range(count if valid else 0):
        if not valid[i // 8] >> (i % 8) & 1:
            assert rows[i] == (bytes(width) if isinstance(data, bytes) else [])
            rows[i] = None
    return rows


def plain_values(array, column):
    """A flat array as the bytes of its physical type."""
    kind, physical = array.type, column.physical_type
    if pa.types.is_null(kind):
        return [None] * len(array)
    if pa.types.is_decimal(kind):
        order = "little" if physical in NUMBER_FORMATS else "big"
        width = column.length if order == "big" else struct.calcsize(NUMBER_FORMATS[physical])
        return [
            None if v is None else int(v.scaleb(kind.scale)).to_bytes(width, order, signed=True)
            for v in array.to_pylist()
        ]
    if physical == "BYTE_ARRAY":
        return array.cast(pa.binary()).to_pylist()
    if physical == "BOOLEAN":
        array = array.cast(pa.uint8())
    elif physical == "INT32" and kind.bit_width < 32:
        array = array.cast(pa.int32())
    return array.view(pa.binary(array.type.bit_width // 8)).to_pylist()


def leaves_of(array, columns, in_struct=False):
    """Yields (rows, in_struct) for each leaf; `columns` iterates over their Parquet schemas."""
    kind = array.type
    if pa.types.is_struct(kind):
        for member in array.flatten():
            yield from leaves_of(member, columns, True)
    elif pa.types.is_nested(kind):
        spans = list(zip(pairwise(array.offsets.to_pylist()), array.is_valid(), strict=True))
        for rows, nested in leaves_of(array.values, columns, in_struct):
            yield (
                [rows[start:end] if valid.as_py() else None for (start, end), valid in spans],
                nested,
            )
    else:
        yield plain_values(array, next(columns)), in_struct


def int96_as_nanoseconds(value):
    """Wraps as pyarrow does for dates that 64 bits cannot hold."""
    if value is None:
        return None
    nanoseconds, julian_day = struct.unpack("<QI", value)
    return struct.pack("<Q", ((julian_day - 2440588) * 86400 * 10**9 + nanoseconds) % 2**64)


def assert_matches_pyarrow(path, result, check_structs=True):
    assert result["code"] == 0, result["message"]
    file = pq.ParquetFile(path)
    table = file.read(use_threads=False)
    columns = (file.schema.column(i) for i in range(len(file.schema)))
    expected = [
        (field, rows, in_struct)
        for field, chunked in zip(table.schema, table.columns, strict=True)
        for rows, in_struct in leaves_of(chunked.combine_chunks(), columns)
    ]
    for i, (leaf, (field, rows, in_struct)) in enumerate(
        zip(result["leaves"], expected, strict=True)
    ):
        column = file.schema.column(i)
        where = f"{path.name}: {column.path}"
        assert bytes.fromhex(leaf["name"]).decode() == field.name, where
        assert leaf["field_id"] == int((field.metadata or {}).get(b"PARQUET:field_id", -1)), where
        assert leaf["type"] == column.physical_type, where
        assert leaf["list_depth"] == column.max_repetition_level, where
        assert leaf["is_string"] == (column.logical_type.type in ("STRING", "ENUM", "JSON")), where
        assert not check_structs or leaf["in_struct"] == in_struct, where
        got = rows_of(leaf["column"])
        if leaf["type"] == "INT96":
            got = [int96_as_nanoseconds(value) for value in got]
        same = got == rows  # Keeps pytest from diffing long lists.
        assert same, where


def assert_all_match_pyarrow(paths, *options):
    for path, result in zip(paths, dump(*options, *paths), strict=True):
        assert_matches_pyarrow(path, result)


def chunk_range(chunk):
    start = chunk.dictionary_page_offset if chunk.has_dictionary_page else chunk.data_page_offset
    return start, start + chunk.total_compressed_size


def shaped(shape, kind, make, nullable):
    """Wraps a type and its maker in lists (L), structs (S) and maps (M), outermost first."""
    inner = shaped(shape[1:], kind, make, nullable) if shape else None
    if shape:
        field, item = inner[0].with_name("item"), inner[1]
        kind, make = {
            "L": (pa.list_(field), lambda r: [item(r) for _ in range(r.randrange(4))]),
            "S": (pa.struct([field]), lambda r: {"item": item(r)}),
            "M": (
                pa.map_(pa.int32(), field),
                lambda r: [(k, item(r)) for k in range(r.randrange(3))],
            ),
        }[shape[0]]
    return pa.field(
        "", kind, nullable
    ), lambda r: None if nullable and r.random() < 0.2 else make(r)


def seeded_table(seed, shape, nullable, rows):
    """A column for each type and encoding, and the options that make pyarrow use the encodings."""
    generator = random.Random(seed)
    fields, arrays, encodings = [], [], []
    for kind, make, special in TYPES:
        field, make_row = shaped(shape, kind, make, nullable)
        array = pa.array([make_row(generator) for _ in range(rows)], field.type)
        for encoding in ["PLAIN", None, *special]:
            number = str(len(fields))
            fields.append(field.with_name(number).with_metadata({"PARQUET:field_id": number}))
            arrays.append(array)
            encodings.append(encoding)
    steps = {"L": ".list.element", "S": ".item", "M": ".key_value.value"}
    suffix = "".join(steps[step] for step in shape)
    by_path = {f"{i}{suffix}": encoding for i, encoding in enumerate(encodings)}
    return pa.table(arrays, pa.schema(fields)), {
        "use_dictionary": [path for path, encoding in by_path.items() if not encoding],
        "column_encoding": {path: encoding for path, encoding in by_path.items() if encoding},
        "dictionary_pagesize_limit": 256,
        "data_page_size": 300,
        "write_batch_size": 37,
        "store_schema": False,
    }


def required(**columns):
    arrays = [pa.array(values) for values in columns.values()]
    fields = [pa.field(name, a.type, False) for name, a in zip(columns, arrays, strict=True)]
    return pa.table(arrays, pa.schema(fields))
