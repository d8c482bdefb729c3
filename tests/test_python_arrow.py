"""What Arrow's consumers make of the Python package's tables and results."""

import json
import struct

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest

from support import duck
from support.common import INT_KEY
from support.encodings import Field
from support.every_type import snapshot_of_every_type
from support.package import pymtable, script_output
from support.snapshots import Bucket, at

ROWS, DIM = 60_000, 512


def through_duckdb(rows, sql="select * from rows"):
    peer = duck.connect()
    peer.register("rows", rows)
    return pa.table(peer.sql(sql)).to_pylist()


def checked(rows):
    table = pa.table(rows)
    table.validate(full=True)
    return table


@pytest.mark.parametrize("preload", [False, True])
@pytest.mark.parametrize("nullable", [False, True])
def test_every_consumer_reads_every_type(tmp_path, nullable, preload):
    source, expected = snapshot_of_every_type(tmp_path, nullable)
    table = pymtable.open(source, preload=preload)
    by_key = sorted(expected, key=lambda row: row["id"])
    for rows, wanted in ((table, expected), (table.query(), by_key), (table.scan("id < 0"), [])):
        assert checked(rows).to_pylist() == wanted
        assert polars.DataFrame(rows).to_dicts() == wanted
        assert through_duckdb(rows) == wanted
    frame = pandas.DataFrame.from_arrow(table)
    assert frame["id"].tolist() == [row["id"] for row in expected]
    assert [v if v is None else list(v) for v in table.to_pandas()["Float16Vector"]] == [
        row["Float16Vector"] for row in expected
    ]
    assert pa.schema(table).field("FloatVector") == pa.field(
        "FloatVector", pa.list_(pa.float32(), 3), nullable
    )
    assert table.schema.field("time").type == pa.timestamp("us", "UTC")


def test_structs_geometry_and_dynamic_keys(tmp_path):
    point = struct.pack("<BI2d", 1, 1, 3, 4)
    members = [
        Field(102, "parts[name]", "Array", element="VarChar"),
        Field(103, "parts[used]", "Array", element="Bool"),
        Field(104, "parts[look]", "ArrayOfVector", element="FloatVector", params={"dim": 2}),
    ]
    dynamic = Field(105, "$meta", "JSON", extra={"is_dynamic": True})
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "place", "Geometry"), *members, dynamic])
    bucket.more_schema["enable_dynamic_field"] = True
    looks = [[struct.pack("<2f", 1, 2), struct.pack("<2f", 3, 4)], []]
    bucket.add_segment(
        {
            "id": [1, 2],
            "place": [point] * 2,
            "parts[name]": [["a", "b"], []],
            "parts[used]": [[True, False], []],
            "parts[look]": pa.array(looks, pa.list_(pa.binary(8))),
            "$meta": [{"colour": "red"}, {}],
        }
    )
    parts = [
        {"name": "a", "used": True, "look": [1, 2]},
        {"name": "b", "used": False, "look": [3, 4]},
    ]
    expected = [
        {"id": 1, "parts": parts, "place": point, "colour": json.dumps("red")},
        {"id": 2, "parts": [], "place": point, "colour": None},
    ]
    table = pymtable.open(bucket.snapshot())
    for read in (table.scan, table.query):
        rows = read(fields=["parts", "place", "colour"])
        assert checked(rows).to_pylist() == expected
        assert polars.DataFrame(rows).to_dicts() == through_duckdb(rows) == expected


def test_a_field_cannot_hide_the_distance(tmp_path):
    vector = Field(102, "vec", "FloatVector", params={"dim": 2})
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "_distance", "Int64"), vector])
    bucket.add_segment({"id": [1], "_distance": [5], "vec": [[1, 0]]})
    with pytest.raises(pymtable.InvalidArgument, match="_distance of their own"):
        pymtable.open(bucket.snapshot()).search([1, 0], fields="*").to_arrow()


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A snapshot of 120 MB, its vectors, and its live keys."""
    vector = Field(101, "vec", "FloatVector", params={"dim": DIM})
    bucket, noise = (
        Bucket(tmp_path_factory.mktemp("wide"), [INT_KEY, vector]),
        np.random.default_rng(2),
    )
    vectors = noise.random((ROWS, DIM), np.float32)
    for keys in np.split(np.arange(ROWS), [100, 25_001]):
        bucket.add_segment({"id": keys, "vec": vectors[keys]}, compression="none")
    deleted = np.flatnonzero(noise.random(ROWS) < np.where(np.arange(ROWS) < 40_000, 0.05, 0))
    bucket.add_l0([(int(key), at(1)) for key in deleted], "delta")
    return bucket.snapshot(), vectors, np.setdiff1d(np.arange(ROWS), deleted)


@pytest.mark.parametrize("method", ["scan", "query"])
@pytest.mark.parametrize("modulus", [1, 3])
def test_many_batches_keep_their_order(wide, method, modulus):
    source, vectors, live = wide
    batches = list(getattr(pymtable.open(source), method)(f"id % {modulus} == 0").to_reader())
    whole, keys = pa.Table.from_batches(batches), live[live % modulus == 0]
    assert len(batches) > 3
    assert np.array_equal(whole["id"], keys)
    assert np.array_equal(whole["vec"].combine_chunks().flatten(), vectors[keys].ravel())


def test_hits_in_many_batches(wide):
    source, vectors, live = wide
    hits = pymtable.open(source).search(vectors[live[:3]], 5000, metric="L2", fields="vec")
    table = hits.to_arrow()
    assert table["id"].num_chunks > 3
    assert np.array_equal(table["_query"], np.repeat(range(3), 5000))
    found = np.asarray(table["vec"].combine_chunks().flatten()).reshape(-1, DIM)
    assert np.array_equal(found, vectors[table["id"].to_numpy()])
    distances = ((found - np.repeat(vectors[live[:3]], 5000, axis=0)) ** 2).sum(axis=1)
    assert np.allclose(table["_distance"], distances, rtol=1e-5)


def test_duckdb_stops_early_and_reads_again(wide):
    source, _, live = wide
    table = pymtable.open(source)
    assert through_duckdb(table, "select id from rows limit 1") == [{"id": live[0]}]
    joined = "select count(*) as n from rows a join rows b on a.id = b.id + 1"
    assert through_duckdb(table, joined) == [{"n": (np.diff(live) == 1).sum()}]


def test_a_stream_holds_far_less_than_the_table(wide):
    code = """
import re, pyarrow
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
table = pymtable.open(sys.argv[1], memory="64M", threads=2)
reader, before = table.to_reader(), peak()
print(sum(map(len, reader)), peak() - before)
"""
    rows, growth = map(int, script_output(code, wide[0]).split())
    assert rows == len(wide[2])
    assert growth < wide[1].nbytes / 4
