"""Parquet as older Spark writes it, and pyarrow will not: two-level lists that span pages."""

import struct

import numpy as np

from support.crafted_parquet import (
    BYTE_ARRAY,
    I64,
    INT64,
    INT96,
    LIST,
    OPTIONAL,
    REPEATED,
    UTF8,
    group,
    ints,
    leaf,
    page,
    whole_file,
)
from support.encodings import varint


def packed(levels, width):
    bits = np.asarray(levels, np.uint8)[:, None] >> np.arange(width, dtype=np.uint8) & 1
    groups = -(-len(levels) // 8)
    body = np.packbits(bits, bitorder="little").tobytes().ljust(groups * width, b"\0")
    run = varint(groups << 1 | 1) + body
    return ints(len(run)) + run


def encoded(kind, values):
    if kind == BYTE_ARRAY:
        return b"".join(ints(len(data)) + data for data in map(str.encode, values))
    if kind == INT96:
        days = (divmod(micro, 86_400_000_000) for micro in values)
        return b"".join(struct.pack("<qi", 1000 * micro, day + 2_440_588) for day, micro in days)
    return np.array(values, "<i8" if kind == INT64 else "<f4").tobytes()


def chunk(name, kind, rows, page_values):
    """The schema nodes, the number of values, and the pages."""
    text = UTF8 if kind == BYTE_ARRAY else {}
    if nested := any(isinstance(row, list) for row in rows):
        nodes = [group(OPTIONAL, name) | LIST, leaf(REPEATED, b"array", kind) | text]
        repeats, depths, values = [], [], []
        for row in rows:
            repeats += [0] + [1] * (len(row or [0]) - 1)
            depths += [2] * len(row) if row else [int(row is not None)]
            values += row or [None]
    else:
        nodes = [leaf(OPTIONAL, name, kind) | text]
        depths, values = [row is not None for row in rows], rows
    pages = []
    for start in range(0, len(values), page_values):
        part = slice(start, start + page_values)
        body = (packed(repeats[part], 1) if nested else b"") + packed(depths[part], 1 + nested)
        body += encoded(kind, [value for value in values[part] if value is not None])
        pages.append(page(body, len(values[part])))
    return nodes, len(values), b"".join(pages)


def write_old(path, columns, page_values):
    """One row group. `columns` goes from a name to a physical type and the rows."""
    content, schema, chunks = b"", [{4: b"spark_schema", 5: len(columns)}], []
    for name, (kind, rows) in columns.items():
        nodes, values, pages = chunk(name.encode(), kind, rows, page_values)
        schema += nodes
        size, start = I64(len(pages)), I64(len(b"PAR1") + len(content))
        names = [node[4] for node in nodes]
        details = {1: kind, 2: [0], 3: names, 4: 0, 5: I64(values), 6: size, 7: size, 9: start}
        chunks.append({2: start, 3: details})
        content += pages
    total = I64(len(rows))
    groups = [{1: chunks, 2: I64(len(content)), 3: total}]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(whole_file(content, {2: schema, 3: total, 4: groups}))
    return path
