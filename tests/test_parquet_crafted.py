"""Files that pyarrow will not write: old forms, refused features and false claims."""

import gzip
import struct

import pyarrow as pa
import pytest

from support.crafted_parquet import (
    BIT_PACKED,
    BYTE_ARRAY,
    DELTA_BYTE_ARRAY,
    FIXED,
    GZIP,
    I64,
    LIST,
    LZ4,
    LZO,
    OPTIONAL,
    REPEATED,
    REQUIRED,
    RLE_DICTIONARY,
    SNAPPY,
    TWO,
    UTF8,
    ZSTD,
    Encoded,
    dictionary,
    group,
    ints,
    leaf,
    levels,
    page,
    parquet,
    thrift,
)
from support.encodings import varint
from support.parquet_tools import ECORRUPT, EPARAM, assert_all_match_pyarrow, dump, rows_of


def read(tmp_path, content):
    path = tmp_path / "crafted.parquet"
    path.write_bytes(content)
    return dump(path)[0]


def hadoop_lz4(*frames):
    def sized(size, content):
        return struct.pack(">I", size) + content

    def block(plain):
        packed = pa.compress(plain, "lz4_raw", asbytes=True)
        return sized(len(packed), packed)

    return b"".join(sized(sum(map(len, parts)), b"".join(map(block, parts))) for parts in frames)


UNKNOWN_FIELDS = {
    90: Encoded((1, b"")),
    91: Encoded((7, bytes(8))),
    92: Encoded((10, b"\x21\x01\x02")),
    93: Encoded((11, b"\x01\x81\x01k\x01")),
    94: Encoded((13, bytes(16))),
    300: [{1: [b"nested"]}],
}
READABLE = {
    "unknown fields": (
        parquet(
            page(ints(1, 2), 2, extra=UNKNOWN_FIELDS), chunk=UNKNOWN_FIELDS, footer=UNKNOWN_FIELDS
        ),
        [ints(1), ints(2)],
    ),
    "a page header longer than a read": (
        parquet(page(ints(1, 2), 2, extra={99: bytes(5 << 20)})),
        [ints(1), ints(2)],
    ),
    "index and empty pages": (
        parquet(thrift({1: 1, 2: 0, 3: 0})[1] + page(b"", 0) + TWO),
        [ints(1), ints(2)],
    ),
    "BIT_PACKED levels": (
        parquet(
            page(bytes([0b10_01_00_10, 0b10_000000]) + ints(1, 2, 3), 5, level_encoding=BIT_PACKED),
            [group(OPTIONAL, b"s"), leaf(OPTIONAL)],
            rows=5,
        ),
        [ints(1), None, None, ints(2), ints(3)],
    ),
    "a list that spans pages": (
        parquet(
            page(levels(0) + levels(1) + ints(1), 1)
            + page(levels(1, 0) + levels(1, 0) + ints(2), 2),
            [leaf(REPEATED)],
            values=3,
        ),
        [[ints(1), ints(2)], []],
    ),
    "indices, PLAIN, then indices again": (
        parquet(
            dictionary(ints(5, 6), 2)
            + page(b"\x01\x02\x00", 1, RLE_DICTIONARY)
            + page(ints(9), 1)
            + page(b"\x01\x02\x01", 1, RLE_DICTIONARY),
            rows=3,
        ),
        [ints(5), ints(9), ints(6)],
    ),
    "a dictionary larger than its chunk": (
        parquet(dictionary(ints(5, 6, 7), 3) + page(b"\x02\x04\x02", 2, RLE_DICTIONARY)),
        [ints(7), ints(7)],
    ),
    "gzip members": (
        parquet(page(gzip.compress(ints(1)) + gzip.compress(ints(2)), 2, size=8), chunk={4: GZIP}),
        [ints(1), ints(2)],
    ),
    "Hadoop frames of several blocks": (
        parquet(
            page(hadoop_lz4([ints(1), ints(2)], [ints(3)]), 3, size=12), rows=3, chunk={4: LZ4}
        ),
        [ints(1), ints(2), ints(3)],
    ),
}


@pytest.mark.parametrize("name", READABLE)
def test_readable(tmp_path, name):
    content, expected = READABLE[name]
    result = read(tmp_path, content)
    assert result["code"] == 0, result["message"]
    assert rows_of(result["leaves"][0]["column"]) == expected


def test_legacy_lists(tmp_path):
    outer = group(REQUIRED, b"a") | LIST
    forms = [
        [leaf(REPEATED)],
        [group(REPEATED, b"a"), leaf()],
        [outer, leaf(REPEATED)],
        *([outer, group(REPEATED, name), leaf()] for name in [b"bag", b"array", b"a_tuple"]),
    ]
    paths = [tmp_path / f"{i}.parquet" for i in range(len(forms))]
    for path, nodes in zip(paths, forms, strict=True):
        pages = page(levels(0, 1, 0) + levels(1, 1, 0) + ints(1, 2), 3)
        path.write_bytes(parquet(pages, nodes, values=3))
    assert_all_match_pyarrow(paths)


def test_bounds_need_a_known_order(tmp_path):
    text = [leaf(kind=BYTE_ARRAY) | UTF8]
    strings = page(ints(1) + b"a" + ints(1) + b"b", 2)
    ordered = {7: [{1: {}}]}
    cases = [
        (parquet(chunk={12: {1: ints(2), 2: ints(1)}}), True),
        (parquet(chunk={12: {5: ints(2), 6: ints(1)}}), False),
        (parquet(chunk={12: {5: ints(1), 6: ints(2)}}, footer=ordered), False),
        (parquet(chunk={12: {5: b"\2", 6: b"\1"}}, footer=ordered), False),
        (parquet(strings, text, chunk={12: {1: b"b", 2: b"a"}}, footer=ordered), False),
        (parquet(strings, text, chunk={12: {5: b"b"}}, footer=ordered), False),
        (parquet(strings, text, chunk={12: {5: b"b", 6: b""}}, footer=ordered), True),
    ]
    for i, (content, has_bounds) in enumerate(cases):
        assert ("min" in read(tmp_path, content)["leaves"][0]["chunks"][0]) == has_bounds, i


def one_delta(value):
    return varint(128) + varint(4) + varint(1) + varint(2 * value)


UNSUPPORTED = {
    "encrypted Parquet files (PARE)": b"PARE" + bytes(20) + b"PARE",
    "encrypted Parquet files (plaintext footer)": parquet(footer={8: {1: {}}}),
    "LZO": parquet(chunk={4: LZO}),
    "another file": parquet(column={1: b"other.parquet"}),
}
WIDE = [leaf(OPTIONAL, kind=FIXED) | {2: 1 << 24}]
DAMAGED = {
    "does not fit the file": b"PAR1" + bytes(20) + ints(2**31 - 1) + b"PAR1",
    "footer is garbled": parquet(footer={99: Encoded((12, b"\x1c" * 100_000))}),
    "nested deeper": parquet(nodes=[group(REQUIRED, b"s")] * 200 + [leaf()]),
    "lacks some of its nodes": parquet(nodes=[group(REQUIRED, b"s", 2**31 - 1), leaf()]),
    "a width of 0": parquet(nodes=[leaf(kind=FIXED)]),
    "counts 3 rows": parquet(footer={3: I64(3)}),
    "outside the file's data": parquet(chunk={7: I64(2**62)}),
    "type is not the schema's": parquet(chunk={1: BYTE_ARRAY}),
    "unknown codec": parquet(chunk={4: 99}),
    "values is over the limit": parquet(rows=2**40),
    "3 values cannot make 2 rows": parquet(values=3),
    "ends before its last value": parquet(rows=2**31 - 1),
    "more values than the footer says": parquet(rows=1),
    "cannot hold 100000000 values": parquet(page(ints(1), 10**8), rows=10**8),
    "cannot hold 200000000 values": parquet(dictionary(ints(1), 2 * 10**8)),
    "snappy data cannot hold": parquet(page(ints(1), 2, size=10**9), chunk={4: SNAPPY}),
    "bytes is over the limit": parquet(page(ints(1), 2, size=2**31 - 1), chunk={4: ZSTD}),
    "does not hold the 8 bytes": parquet(
        page(pa.compress(ints(1), "zstd", asbytes=True), 2, size=8), chunk={4: ZSTD}
    ),
    "take more than the limit": parquet(
        page(ints(4) + varint(2 * 10**6) + b"\0", 10**6), WIDE, rows=10**6
    ),
    "levels are damaged": parquet(page(levels(1, 2) + ints(1, 2), 2), [leaf(OPTIONAL)]),
    "list that was not begun": parquet(
        page(levels(0, 1) + levels(0, 1) + ints(1), 2), [leaf(REPEATED)], rows=1, values=2
    ),
    "hold 1 rows": parquet(page(levels(0, 1) + levels(1, 1) + ints(1, 2), 2), [leaf(REPEATED)]),
    "dictionary that the chunk lacks": parquet(page(b"\x01\x04\x00", 2, RLE_DICTIONARY)),
    "outside the dictionary": parquet(dictionary(ints(5), 1) + page(b"\1\4\1", 2, RLE_DICTIONARY)),
    "two dictionaries": parquet(dictionary(ints(5), 1) * 2 + TWO),
    "encoding 7 is unknown for INT32": parquet(page(ints(1, 2), 2, DELTA_BYTE_ARRAY)),
    "DELTA_BYTE_ARRAY values are damaged": parquet(
        page(one_delta(3) + one_delta(0), 1, DELTA_BYTE_ARRAY), [leaf(kind=BYTE_ARRAY)], rows=1
    ),
}


@pytest.mark.parametrize("cause", [*UNSUPPORTED, *DAMAGED])
def test_refused_with_its_cause(tmp_path, cause):
    result = read(tmp_path, (UNSUPPORTED | DAMAGED)[cause])
    assert result["code"] == (EPARAM if cause in UNSUPPORTED else ECORRUPT)
    assert cause in result["message"].removeprefix(str(tmp_path))
