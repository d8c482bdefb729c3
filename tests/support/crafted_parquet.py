"""Builds Parquet files byte by byte.

A Thrift struct is a dict from field ID to value; the IDs are those of parquet.thrift.
"""

import struct

from support.encodings import varint

REQUIRED, OPTIONAL, REPEATED = range(3)
INT32, INT64, INT96, FLOAT, BYTE_ARRAY, FIXED = 1, 2, 3, 4, 6, 7
PLAIN, RLE, BIT_PACKED, DELTA_BYTE_ARRAY, RLE_DICTIONARY = 0, 3, 4, 7, 8
SNAPPY, GZIP, LZO, LZ4, ZSTD = 1, 2, 3, 5, 6
UTF8, LIST = {6: 0}, {6: 3}


class I64(int):
    pass


class Encoded(tuple):
    """A compact type number and the bytes of a value."""


def thrift(value):
    """The compact type number and the bytes."""
    if isinstance(value, Encoded):
        return value
    if isinstance(value, int):
        return 6 if isinstance(value, I64) else 5, varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, list):
        kinds, parts = zip(*map(thrift, value), strict=True)
        return 9, bytes([0xF0 | kinds[0]]) + varint(len(value)) + b"".join(parts)
    fields = ((number, *thrift(member)) for number, member in value.items())
    return 12, b"".join(bytes([kind]) + varint(2 * n) + body for n, kind, body in fields) + b"\0"


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def levels(*values):
    return ints(2 * len(values)) + b"".join(bytes([2, value]) for value in values)


def page(body, count, encoding=PLAIN, level_encoding=RLE, size=None, extra=None):
    details = {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}
    return thrift({1: 0, 2: size or len(body), 3: len(body), 5: details} | (extra or {}))[1] + body


def dictionary(body, count):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: count, 2: PLAIN}})[1] + body


def leaf(repetition=REQUIRED, name=b"x", kind=INT32):
    return {1: kind, 3: repetition, 4: name}


def group(repetition, name, children=1):
    return {3: repetition, 4: name, 5: children}


def whole_file(pages, footer):
    encoded = thrift({1: 1} | footer)[1]
    return b"PAR1" + pages + encoded + ints(len(encoded)) + b"PAR1"


TWO = page(ints(1, 2), 2)


def parquet(pages=TWO, nodes=None, rows=2, values=None, chunk=None, column=None, footer=None):
    """One leaf in one row group. The last three arguments override fields."""
    nodes, size = nodes or [leaf()], I64(len(pages))
    metadata = {1: nodes[-1][1], 2: [PLAIN], 3: [node[4] for node in nodes], 4: 0}
    metadata |= {5: I64(values or rows), 6: size, 7: size, 9: I64(4)} | (chunk or {})
    groups = [{1: [{2: I64(0), 3: metadata} | (column or {})], 2: size, 3: I64(rows)}]
    schema = [{4: b"schema", 5: 1}, *nodes]
    return whole_file(pages, {2: schema, 3: I64(rows), 4: groups} | (footer or {}))
