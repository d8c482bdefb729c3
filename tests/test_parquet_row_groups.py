"""A file that is one huge row group, as pandas and DuckDB like to write, is read in parts."""

import json

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support import duck
from support.common import lasting_server, output, records
from support.crafted_parquet import BYTE_ARRAY, FLOAT, INT64
from support.lakes import KEY, open_lake, write
from support.old_parquet import write_old

ROWS, DIM = 70_000, 32
KINDS = {"id": "Int64", "word": "VarChar", "parts": "Array:Int32", "vec": f"FloatVector:{DIM}"}
FORMS = {
    "v1 plain": {"use_dictionary": False, "compression": "snappy"},
    "v1 dictionary": {"dictionary_pagesize_limit": 100_000, "write_page_index": True},
    "v2 dictionary": {"data_page_version": "2.0", "compression": "zstd"},
    "v2 delta": {
        "data_page_version": "2.0",
        "use_dictionary": False,
        "column_encoding": {
            "id": "DELTA_BINARY_PACKED",
            "word": "DELTA_BYTE_ARRAY",
            "vec.list.element": "BYTE_STREAM_SPLIT",
        },
    },
    "lists that span pages": None,
}


class Data:
    def __init__(self):
        noise = np.random.default_rng(5)
        self.vectors = noise.integers(-99, 99, (ROWS, DIM)).astype(np.float32)
        self.absent = noise.random(ROWS) < 0.05
        self.absent[30_000:33_000] = True
        lengths = noise.integers(0, 5, ROWS)
        lengths[40_000] = 25_000  # One row of several pages.
        ends = np.concatenate([[0], lengths.cumsum()])
        self.table = pa.table(
            {
                "id": np.arange(ROWS),
                "word": [
                    None if i % 11 == 0 else f"w{i % 97 if i < 50_000 else i}" for i in range(ROWS)
                ],
                "parts": pa.ListArray.from_arrays(
                    ends, np.arange(ends[-1]), mask=pa.array((lengths == 0) & (ends[1:] % 2 == 0))
                ),
                "vec": pa.ListArray.from_arrays(
                    np.concatenate([[0], (~self.absent).cumsum() * DIM]),
                    self.vectors[~self.absent].ravel(),
                    mask=pa.array(self.absent),
                ),
            }
        )
        self.picks = sorted(
            {0, 32_999, 40_000, 40_001, 65_535, 65_536, ROWS - 1, *range(7, ROWS, 997)}
        )

    def nearest(self, query, lowest=0):
        distances = ((self.vectors - query) ** 2).sum(1)
        distances[self.absent | (np.arange(ROWS) < lowest)] = np.inf
        return [(key, distances[key]) for key in distances.argsort(kind="stable")[:10]]


@pytest.fixture(scope="module")
def data():
    return Data()


@pytest.fixture(scope="module", params=FORMS)
def path(request, data, tmp_path_factory):
    path = tmp_path_factory.mktemp("huge") / "one.parquet"
    if options := FORMS[request.param]:
        write(path, data.table, data_page_size=30_000, **options)
    else:
        kinds = {"id": INT64, "word": BYTE_ARRAY, "parts": INT64, "vec": FLOAT}
        write_old(path, {name: (kinds[name], data.table[name].to_pylist()) for name in kinds}, 9973)
    assert pq.read_metadata(path).num_row_groups == 1
    return path


@pytest.fixture(scope="module")
def small_client(tmp_path_factory):
    with lasting_server(tmp_path_factory, "--memory", "1M", "--cache-size", 0) as running:
        yield running.client()


@pytest.mark.parametrize("small", [False, True], ids=["in memory", "from the source"])
def test_a_collection(client, small_client, name, data, path, small):
    client = small_client if small else client
    open_lake(client, name, path, KINDS)
    found = client.query(name, f"id in {data.picks}", list(KINDS))
    assert [{field: row[field] for field in KINDS} for row in found] == data.table.take(
        data.picks
    ).to_pylist()

    for expression, matches in {
        "word is null": data.table["word"].is_null(),
        'word like "w6%"': pc.starts_with(data.table["word"], "w6"),
        "array_length(parts) == 3": pc.equal(pc.list_value_length(data.table["parts"]), 3),
    }.items():
        (totals,) = client.query(name, expression, ["sum(id)"])
        assert totals["sum(id)"] == pc.sum(data.table["id"].filter(matches)).as_py(), expression

    query = data.vectors[69_000] + 1
    for lowest in (0, 29_000):
        (hits,) = client.search(
            name, [query], filter=f"id >= {lowest}", output_fields=["id", "vec"]
        )
        assert [(hit["entity"]["id"], hit.distance) for hit in hits] == data.nearest(query, lowest)
        assert all(
            hit["entity"]["vec"] == data.vectors[hit["entity"]["id"]].tolist() for hit in hits
        )
    client.drop_collection(name)


def test_the_commands(data, path, tmp_path):
    small = ["--memory", "2M", "--cache-size", 0]
    found = records("query", path, "--filter", f"{KEY} in {data.picks}", *small)
    assert found == [{KEY: row["id"]} | row for row in data.table.take(data.picks).to_pylist()]
    query = data.vectors[123] - 1
    search = ["search", path, "--vectors", "-", "--metric", "L2", "--fields", "id", *small]
    hits = records(*search, input=json.dumps(query.tolist()))
    assert [(hit["id"], hit["distance"]) for hit in hits] == data.nearest(query)
    output("export", path, tmp_path / "out.parquet", *small)
    exported = pq.read_table(tmp_path / "out.parquet").drop_columns(KEY)
    assert exported.cast(data.table.schema).equals(data.table)
    assert pq.read_table(path).cast(data.table.schema).equals(data.table)


def test_a_row_group_that_is_cut_between_segments(tmp_path):
    size = 1_000_050
    keys = np.arange(size, dtype=np.int32)
    vectors = np.stack([keys, keys % 7], 1).astype(np.float32)
    columns = {"id": keys, "vec": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 2)}
    path = write(tmp_path / "a.parquet", columns, row_group_size=size, use_dictionary=False)
    search = ["search", path, "--vectors", "-", "--metric", "L2", "--fields", "id,vec"]
    hits = records(*search, "--limit", 5, input="[999999.75, 1]")
    near = range(999_990, 1_000_010)
    expected = sorted(near, key=lambda key: (key - 999_999.75) ** 2 + (key % 7 - 1) ** 2)[:5]
    assert [hit["entity"] for hit in hits] == [
        {"id": key, "vec": [key, key % 7]} for key in expected
    ]
    assert {hit["id"] >> 32 for hit in hits} == {0, 1}


@pytest.mark.parametrize("writer", ["pyarrow", "Polars", "DuckDB"])
def test_a_column_of_several_chunks(small_client, name, tmp_path, writer):
    """pyarrow's pages are far smaller than a chunk, and DuckDB's one page is larger."""
    vectors = np.random.default_rng(6).integers(-99, 99, (25_000, 200)).astype(np.float32)
    ends = np.arange(len(vectors) + 1, dtype=np.int32) * 200
    rows = pa.table(
        {"id": np.arange(len(vectors)), "vec": pa.ListArray.from_arrays(ends, vectors.ravel())}
    )
    path = tmp_path / "a.parquet"
    if writer == "pyarrow":
        write(path, rows, compression="zstd")
    elif writer == "Polars":
        pl.DataFrame(rows).write_parquet(path)
    else:
        duck.connect().from_arrow(rows).write_parquet(str(path))
    assert pq.read_metadata(path).num_row_groups == 1

    open_lake(small_client, name, path, {"id": "Int64", "vec": "FloatVector:200"})
    picks = [0, 8333, 8334, 16_667, 16_668, 24_999]
    found = small_client.query(name, f"id in {picks}", ["vec"])
    assert [row["vec"] for row in found] == vectors[picks].tolist()
    hits = small_client.search(name, vectors[picks] + 1, limit=1, output_fields=["id"])
    assert [(hit["entity"]["id"], hit.distance) for (hit,) in hits] == [(i, 200) for i in picks]
    small_client.drop_collection(name)
    output("export", path, tmp_path / "out.parquet")
    exported = pq.read_table(tmp_path / "out.parquet").drop_columns(KEY)
    assert exported.cast(rows.schema).equals(rows)
