"""Every pair of field type and Parquet column type, against a model of the rules."""

import json
import math
import os
import re
import struct
import tempfile
import uuid
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import types
from pymilvus import MilvusException

from support.lakes import PARQUET, fetch, microseconds, open_lake, served, write
from support.paths import MTABLE
from support.server import Server, try_refresh

INTEGERS = {"Int8": 8, "Int16": 16, "Int32": 32, "Int64": 64}
ELEMENTS = ["Bool", *INTEGERS, "Float", "Double", "VarChar"]
# The size in bytes of each dense vector.
DENSE = {
    "FloatVector:2": 8,
    "Float16Vector:2": 4,
    "BFloat16Vector:2": 4,
    "Int8Vector:2": 2,
    "BinaryVector:16": 2,
}
FIELDS = [
    *ELEMENTS,
    *["Text", "JSON", "Timestamptz", "Geometry", "SparseFloatVector"],
    *(f"Array:{element}" for element in ELEMENTS),
    *DENSE,
]
POINT = struct.pack("<BIdd", 1, 1, 1.5, -2)
SHAPES = {
    POINT: "POINT (1.5 -2)",
    struct.pack(">BIdd", 0, 1, 1.5, -2): "POINT (1.5 -2)",
    "POINT (1.5 -2)": "POINT (1.5 -2)",
    "linestring(0 0,1 1)": "LINESTRING (0 0, 1 1)",
}
REFUSED = "refused"


class Mismatch(Exception):
    pass


def need(condition):
    if not condition:
        raise Mismatch


def is_list(of):
    return types.is_list(of) or types.is_large_list(of) or types.is_fixed_size_list(of)


def is_text(of):
    return of in (pa.string(), pa.large_string(), pa.string_view(), pa.json_())


def is_bytes(of):
    return of in (pa.binary(), pa.large_binary()) or types.is_fixed_size_binary(of)


def is_number(of):
    return types.is_integer(of) or types.is_floating(of) or types.is_decimal(of)


def rounded(kind, value):
    """To the nearest value of a real type, ties to even."""
    if value == 0 or not math.isfinite(value):
        return float(value)
    digits, top = {"Double": (53, 1024), "Float": (24, 128), "Float16": (11, 16)}.get(
        kind, (8, 128)
    )
    step = Fraction(2) ** (max(math.frexp(value)[1], 3 - top) - digits)
    result = round(Fraction(value) / step) * step
    need(abs(result) < 2**top)
    return math.copysign(result, value)


def real(kind, of, value):
    need(is_number(of))
    need(not types.is_integer(of) or rounded(kind, value) == value)
    return rounded(kind, value)


def text(of, value):
    need(is_text(of) or is_bytes(of))
    try:
        return value if is_text(of) else value.decode()
    except UnicodeDecodeError:
        raise Mismatch from None


def dense(kind, of, value):
    """The bytes of the vector."""
    if is_bytes(of) or (is_list(of) and of.value_type == pa.uint8() and len(value) == DENSE[kind]):
        need(len(value) == DENSE[kind] and None not in list(value))
        return bytes(value)
    need(is_list(of) and len(value) == 2 and None not in value and kind != "BinaryVector:16")
    if kind == "Int8Vector:2":
        return struct.pack("2b", *(convert("Int8", of.value_type, x) for x in value))
    element = kind.removesuffix("Vector:2")
    numbers = [real(element, of.value_type, x) for x in value]
    if element == "BFloat16":
        return b"".join(struct.pack("<f", x)[2:] for x in numbers)
    return struct.pack("<2f" if element == "Float" else "<2e", *numbers)


def convert(kind, of, value):
    """What a field gives for a value that is not null. Times are counts of their unit."""
    if kind == "Bool":
        need(of == pa.bool_())
        return value
    if kind in INTEGERS:
        need(is_number(of) and math.isfinite(value) and value == int(value))
        need(-(2 ** (INTEGERS[kind] - 1)) <= value < 2 ** (INTEGERS[kind] - 1))
        return int(value)
    if kind in ("Float", "Double"):
        return real(kind, of, value)
    if kind in ("VarChar", "Text"):
        if types.is_decimal(of):
            return f"{value:f}"
        return str(value) if of == pa.uuid() else text(of, value)
    if kind == "JSON":
        try:
            return json.loads(text(of, value), parse_constant=lambda _: need(False))
        except ValueError:
            raise Mismatch from None
    if kind == "Timestamptz":
        need(types.is_timestamp(of) or types.is_date(of) or of == pa.int64())
        if types.is_date(of):
            return microseconds(value)
        nanoseconds = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}[getattr(of, "unit", "us")]
        need(abs(value * nanoseconds // 1000) < 2**63)
        return value * nanoseconds // 1000
    if kind == "Geometry":
        need((is_text(of) or is_bytes(of)) and value in SHAPES)
        return SHAPES[value]
    if kind == "SparseFloatVector":
        need(is_bytes(of) and len(value) % 8 == 0)
        return dict(struct.iter_unpack("<If", value))
    if kind in DENSE:
        return dense(kind, of, value)
    need(is_list(of) and None not in value)
    return [convert(kind.removeprefix("Array:"), of.value_type, element) for element in value]


def model(kind, column):
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    values = (column.cast(pa.int64()) if types.is_timestamp(column.type) else column).to_pylist()
    try:
        return [None if value is None else convert(kind, column.type, value) for value in values]
    except Mismatch:
        return REFUSED


def plain(kind, value):
    """From pymilvus's forms to the model's."""
    if value is None:
        return None
    if kind == "Timestamptz":
        return microseconds(value)
    if kind == "FloatVector:2":
        return struct.pack("<2f", *value)
    if kind in DENSE:
        return bytes(value[0] if isinstance(value, list) else value)
    return list(value) if kind.startswith("Array") else value


class Probe:
    """A loaded collection with one field of a type, which is refreshed to file after file."""

    def __init__(self, client, name, folder, kind):
        self.client, self.name, self.kind = client, name, kind
        start = write(folder / f"{name}.parquet", {"x": pa.nulls(1)})
        open_lake(client, name, start, {"x": kind}, prefix="target_")

    def read(self, path):
        job = try_refresh(self.client, self.name, path, PARQUET)
        message = job.reason
        if job.state == "RefreshCompleted":
            try:
                found = fetch(self.client, self.name)
                return [plain(self.kind, row["target_x"]) for row in found]
            except MilvusException as error:
                message = error.message
        wanted = ["field type mismatch", path.name, "target_x", self.kind.partition(":")[0]]
        self.message = message
        return REFUSED if all(part in message for part in wanted) else message


def column(of, *values):
    """With a null after the first value."""
    return pa.array([values[0], None, *values[1:]], of)


def decimals(precision, scale, *values):
    of = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return column(of, *map(Decimal, values))


def lists(of, *values):
    return column(pa.list_(of), *values)


WHOLE = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = [pa.float16(), pa.float32(), pa.float64()]
RAW = bytes([0, 0, 0xC0, 0x3F, 0, 0x3C, 0x80, 0xBF])  # Finite as any real type, and not UTF-8.
PAIR = pa.struct({"a": pa.int32(), "b": pa.int32()})
COLUMNS = {
    "null": pa.nulls(3),
    "bool": column(pa.bool_(), True, False),
    **{str(of): column(of, 127, 0, -128 if of in WHOLE[:4] else 1) for of in WHOLE},
    **{str(of): column(of, 0.1, -2.5) for of in REALS},
    "whole double": column(pa.float64(), 127, -128),
    "decimal": decimals(9, 2, "0.10", "-1234567.89", "0"),
    "whole decimal": decimals(20, 3, "127", "-128"),
    "long decimal": decimals(38, 10, "1234567890123456789012345678.0123456789", "-1e-10"),
    "string": column(pa.string(), "naïve 😀", "", "nul\0in"),
    "digits": column(pa.large_string(), "12345678", "-1234567"),
    "dictionary": column(pa.string(), "ab", "cd", "ab").dictionary_encode(),
    "json": column(pa.json_(), '{"a": [1, "é"]}', "[]"),
    "wkt": column(pa.string(), "POINT (1.5 -2)", "linestring(0 0,1 1)"),
    "utf-8 binary": column(pa.binary(), '"é"'.encode(), b"[1, 2.5]  "),
    "wkb": column(pa.binary(), *list(SHAPES)[:2]),
    "pairs": column(pa.binary(), struct.pack("<IfIf", 1, 0.5, 70_000, -2), RAW),
    **{f"{size} bytes": column(pa.binary(), RAW[-size:]) for size in (2, 4, 8)},
    **{f"{size} fixed bytes": column(pa.binary(size), RAW[-size:]) for size in (2, 3, 4, 8)},
    "uuid": column(pa.uuid(), uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6").bytes),
    "date": column(pa.date32(), date(2024, 2, 29), date(1969, 12, 31)),
    "timestamp ms": column(pa.timestamp("ms"), 1, -1),
    "timestamp us": column(pa.timestamp("us", "Asia/Tokyo"), 1, -1),
    "timestamp ns": column(pa.timestamp("ns", "UTC"), 1999, -1, -1000, -1001),
    "int96": column(pa.timestamp("ns"), 1_700_000_000_123_456_789, -1),
    "bool list": lists(pa.bool_(), [True, False]),
    **{f"{of} list": lists(of, [127, 0], [1, 2]) for of in WHOLE},
    **{f"{of} list": lists(of, [0.1, -2.5], [3, 1000.7]) for of in REALS},
    **{f"list of {size} bytes": lists(pa.uint8(), list(RAW[-size:])) for size in (4, 8)},
    "fixed list": pa.array([[0.1, -2.5], [3, 4]], pa.list_(pa.float32(), 2)),
    "large list": column(pa.large_list(pa.float64()), [0.1, -2.5]),
    "ragged list": lists(pa.int32(), [1, 2], [], [3, 4, 5, 6]),
    "list with a null": lists(pa.float32(), [1, 2], [3, None]),
    "string list": lists(pa.string(), ["a", ""], ["é", "b"]),
    "decimal list": lists(pa.decimal128(5, 1), [Decimal("1.5")], []),
    "timestamp list": lists(pa.timestamp("us"), [1, 2]),
    "list of lists": lists(pa.list_(pa.float32()), [[1, 2]], [[3], [4]]),
    "list of structs": lists(pa.struct({"a": pa.int32()}), [{"a": 1}, {"a": 2}]),
    "struct": column(PAIR, {"a": 1, "b": 2}),
    "struct of one": column(pa.struct({"a": pa.int32()}), {"a": 1}),
    "map": column(pa.map_(pa.int32(), pa.float32()), [(1, 2), (3, 4)]),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    return {
        label: write(
            folder / f"c{number}.parquet",
            {"x": values},
            use_deprecated_int96_timestamps=label == "int96",
        )
        for number, (label, values) in enumerate(COLUMNS.items())
    }


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """With its data in memory where possible, lest 2,000 refreshes each wait for the disk."""
    allowed = tmp_path_factory.getbasetemp()
    with (
        tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else allowed
        ) as data,
        Server(MTABLE, "--allow", allowed, "--data-dir", data) as running,
    ):
        yield running.client()


@pytest.fixture
def probe(client, name, tmp_path):
    yield lambda kind: Probe(client, name, tmp_path, kind)
    client.drop_collection(name)


@pytest.mark.parametrize("kind", FIELDS)
def test_every_pair(probe, files, kind):
    reader = probe(kind)
    found = {label: reader.read(path) for label, path in files.items()}
    expected = {label: model(kind, values) for label, values in COLUMNS.items()}
    assert {k: (v, expected[k]) for k, v in found.items() if v != expected[k]} == {}


def integer_edges(bits):
    top = 2 ** (bits - 1)
    yield column(pa.int64(), top - 1, -top)
    yield column(pa.uint64(), top - 1)
    yield decimals(38, 4, top - 1, -top)
    yield column(pa.float64(), float(-top), -0.0)
    yield column(pa.type_for_alias(f"uint{bits}"), top)
    yield column(pa.type_for_alias(f"uint{bits}"), 2 * top - 1)
    yield from (column(pa.int64(), value) for value in (top, -top - 1) if bits < 64)
    yield from (decimals(38, 0, value) for value in (top, -top - 1, 2**64 + 1))
    yield from (column(pa.float64(), x) for x in (float(top), 1e-300, 1e300, math.inf, math.nan))
    yield decimals(38, 30, "1.000000000000000000000000000001")


def real_edges(digits):
    yield column(pa.int64(), 2**digits, -(2**digits), 2**digits + 2, -(2**63))
    yield column(pa.uint64(), 2**63, 2**64 - 2**40)
    yield from (column(pa.int64(), value) for value in (2**digits + 1, -(2**digits) - 1, 2**63 - 1))
    yield column(pa.uint64(), 2**64 - 1)
    yield column(pa.int32(), 2**31 - 1)
    yield column(pa.float64(), math.inf, -math.inf, 1e-320, 3.4028235e38)
    yield from (column(pa.float64(), value) for value in (3.4028236e38, -1e39))
    yield column(pa.float16(), 2**-24, 65504, -math.inf)
    yield decimals(15, 7, "12345678.1234567", "0.0000003")


def vector_edges(size):
    yield from (lists(pa.float32(), [1, 2], wrong) for wrong in ([], [1], [1, 2, 3]))
    yield lists(pa.int8(), [1], [2, 3, 4])  # The total is right.
    yield pa.array([[1, 2, 3]], pa.list_(pa.float32(), 3))
    yield from (column(pa.binary(), bytes(size), bytes(n)) for n in (0, size - 1, 2 * size))
    yield lists(pa.uint8(), [0] * (size - 1) + [None])
    yield lists(pa.uint8(), [0] * (size - 1) + [60])
    yield lists(pa.uint8(), [255, 128])
    yield from (lists(pa.int64(), [x, 0]) for x in (-128, 128, 256, 257, 2049, 2**24 + 1))
    yield lists(pa.float64(), [1 + 2**-8, 1 + 3 * 2**-8], [1 + 2**-11, 1 + 3 * 2**-11])  # Ties.
    yield lists(pa.float64(), [1e-7, 65519.5], [1e-40, 6e-5])
    yield from (lists(pa.float64(), [x, 0.5]) for x in (65520, 3.4e38, -1e39))


NOT_UTF8 = [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
NOT_JSON = ["", "{", "{'a': 1}", "[1,]", "NaN", "1 2", "word", '{"a": 1}\0']
EDGES = {
    **{kind: list(integer_edges(bits)) for kind, bits in INTEGERS.items()},
    "Float": list(real_edges(24)),
    "Double": list(real_edges(53)),
    **{kind: list(vector_edges(size)) for kind, size in DENSE.items()},
    "VarChar": [
        column(pa.string(), "longer than max_length " * 4000),
        column(pa.string_view(), "a view of more than twelve bytes"),
        column(pa.binary(2), b"ab"),
        *(column(pa.binary(), b"fine", value) for value in NOT_UTF8),
        pa.array([b"\xc3", b"\xa9"]),  # Valid only if they run together.
        decimals(38, 0, 10**38 - 1, 1 - 10**38),
        decimals(38, 38, "-1e-38", "0"),
        decimals(4, 2, "-0.05", "10"),
    ],
    "JSON": [
        column(pa.string(), ' {"a" : {"b": [1.5, null, "\\u00e9"]}} ', "7", '"text"', "true"),
        *(column(pa.string(), "{}", value) for value in NOT_JSON),
        column(pa.binary(), b'"\xff"'),
    ],
    "Timestamptz": [
        column(pa.timestamp("s"), -62_135_596_800, 253_402_300_799),
        column(pa.timestamp("ns"), 2**63 - 1, 1 - 2**63),
        column(pa.date32(), date.min, date.max),
        column(pa.date64(), date(2000, 1, 1)),
        *(column(pa.timestamp("ms"), value) for value in (2**62, -(2**62))),
    ],
    "Geometry": [
        column(pa.binary(), POINT),
        *(column(pa.binary(), POINT, value) for value in (POINT[:-1], b"")),
        *(column(pa.string(), value) for value in ("POINT (1", "")),
    ],
    "SparseFloatVector": [column(pa.binary(), RAW, b""), column(pa.binary(), RAW, RAW[:7])],
    "Array:Int8": [lists(pa.int64(), [], [-128], [x]) for x in (127, 128, None)],
    "Array:Float": [lists(pa.float64(), [x]) for x in (1e38, 1e39)],
    "Array:VarChar": [
        *(lists(pa.binary(), [b"a", x]) for x in (b"b" * 100, b"\xff", None)),
        lists(pa.string(), ["more than max_capacity"] * 100),
    ],
}


@pytest.mark.parametrize("kind", EDGES)
def test_values_at_the_edges(probe, tmp_path, kind):
    reader, wrong = probe(kind), []
    for number, values in enumerate(EDGES[kind]):
        path = write(tmp_path / f"{number}.parquet", {"x": values}, store_decimal_as_integer=True)
        if (found := reader.read(path)) != (expected := model(kind, values)):
            wrong.append((number, str(values.type), found, expected))
    assert wrong == []


@pytest.mark.parametrize(
    ("kind", "label", "words"),
    [
        ("Int64", "string", "string|utf8"),
        ("Bool", "uint16", "uint16"),
        ("Int64", "double", "double"),
        ("Double", "timestamp ms", "timestamp"),
        ("VarChar", "float list", "list.*float"),
        ("FloatVector:2", "3 fixed bytes", "binary|bytes"),
    ],
)
def test_a_refusal_names_the_type_of_the_column(probe, files, kind, label, words):
    reader = probe(kind)
    assert reader.read(files[label]) == REFUSED
    assert re.search(words, reader.message.replace(kind, ""), re.IGNORECASE), reader.message


@pytest.mark.parametrize("kind", ["Int8", "Double", "VarChar"])
def test_decimals_of_more_than_38_digits(probe, tmp_path, kind):
    values = decimals(76, 38, "100", "-7")  # BigQuery's BIGNUMERIC.
    assert probe(kind).read(write(tmp_path / "a.parquet", {"x": values})) == model(kind, values)


def test_a_time_of_day_is_microseconds(probe, tmp_path):
    reader = probe("Int64")
    for values in (pa.array([2], pa.time32("ms")), pa.array([2000_999], pa.time64("ns"))):
        path = write(tmp_path / f"{values.type.unit}.parquet", {"x": values})
        assert reader.read(path) == [2000]


def test_a_string_column_that_is_not_utf8_is_refused(probe, tmp_path):
    path = write(tmp_path / "latin.parquet", {"x": pa.array([b"caf\xe9"]).view(pa.string())})
    assert probe("VarChar").read(path) == REFUSED


def test_one_value_deep_in_a_file_is_enough(probe, tmp_path):
    values = np.zeros(9000, np.int64)
    values[8765] = 128
    options = {"row_group_size": 3000, "data_page_size": 500, "write_statistics": False}
    assert probe("Int8").read(write(tmp_path / "late.parquet", {"x": values}, **options)) == REFUSED


@pytest.mark.parametrize("kind", ["Float16Vector:2", "BFloat16Vector:2", "FloatVector:2", "Float"])
def test_rounding_is_to_the_nearest(probe, tmp_path, kind):
    noise = np.random.default_rng(3)
    numbers = (noise.normal(size=(300, 2)) * 10.0 ** noise.integers(-8, 4, (300, 2))).tolist()
    values = pa.array([pair[0] for pair in numbers] if kind == "Float" else numbers)
    assert probe(kind).read(write(tmp_path / "a.parquet", {"x": values})) == model(kind, values)


def test_each_file_has_its_own_types(client, name, tmp_path):
    forms = [
        (pa.int8(), pa.timestamp("ms"), 1, pa.list_(pa.float64()), [0, 1]),
        (pa.uint32(), pa.timestamp("ns"), 10**6, pa.list_(pa.float16(), 2), [1, 1]),
        (pa.float64(), pa.int64(), 1000, pa.binary(8), struct.pack("<2f", 2, 1)),
        (pa.decimal128(5, 2), pa.timestamp("us"), 1000, pa.list_(pa.int16()), [3, 1]),
    ]
    for key, (number, time, ticks, vector, stored) in enumerate(forms):
        columns = [
            ("id", pa.array([key], number)),
            ("at", pa.array([ticks], time)),
            ("vec", pa.array([stored], vector)),
        ]
        write(tmp_path / f"{key}.parquet", dict(columns[key:] + columns[:key]))
    open_lake(client, name, tmp_path, {"id": "Int16", "at": "Timestamptz", "vec": "FloatVector:2"})
    found = [
        (key, microseconds(at), vec) for key, at, vec in served(client, name, "id", "at", "vec")
    ]
    assert found == [(key, 1000, [key, 1]) for key in range(4)]
    (hits,) = client.search(name, [[2.25, 1]], filter="id != 3", output_fields=["id"])
    assert [hit["entity"]["id"] for hit in hits] == [2, 1, 0]
