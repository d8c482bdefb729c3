"""Commands and mirrors over Parquet files, whose schema is derived."""

import json
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pymilvus import DataType

from support import duck
from support.common import error_of, output, records, run, run_inspected
from support.crafted_parquet import BYTE_ARRAY, FLOAT, INT64, INT96
from support.lakes import (
    KEY,
    derived_types,
    fetch,
    keys_by_id,
    microseconds,
    move,
    open_lake,
    printed,
    served,
    write,
)
from support.old_parquet import write_old
from support.paths import real_data

VECTORS = np.random.default_rng(2).normal(size=(60, 8)).astype(np.float32)
START = datetime(1969, 12, 1, 1, 2, 3, 456_000, UTC)
TABLE = pa.table(
    {
        "id": range(60),
        "word": [None if key % 7 == 3 else f"wört {key % 9}" for key in range(60)],
        "at": [None if key == 5 else START + timedelta(days=key) for key in range(60)],
        "tags": [None if key == 6 else ["a", "b", "c"][: key % 4] for key in range(60)],
        "vec": pa.array(list(VECTORS), pa.list_(pa.float32())),
    }
)
KINDS = {
    "id": "Int64",
    "word": "VarChar",
    "at": "Timestamptz",
    "tags": "Array:VarChar",
    "vec": "FloatVector:8",
}


def by_pandas(folder):
    frame = TABLE.to_pandas().astype({"word": "category", "at": "datetime64[ns, Asia/Tokyo]"})
    frame["vec"] = list(VECTORS.astype(float))
    frame.index = frame.index.to_numpy()[::-1] ** 2  # Stored as __index_level_0__.
    frame.to_parquet(folder / "frame.parquet.gzip", compression="gzip")


def by_polars(folder):
    frame = polars.from_arrow(TABLE).cast(
        {"vec": polars.Array(polars.Float32, 8), "id": polars.UInt8}
    )
    frame.write_parquet(folder / "frame.parquet", row_group_size=25)


def by_duckdb(folder, version):
    columns = 'id::INTEGER AS id, word, "at", tags, vec::FLOAT[8] AS vec'
    options = f"FORMAT parquet, PARQUET_VERSION {version}"
    peer = duck.connect().register("source", TABLE)
    peer.execute(f"COPY (SELECT {columns} FROM source) TO '{folder}/a.parquet' ({options})")


def like_spark(folder):
    kinds = {"id": INT64, "word": BYTE_ARRAY, "at": INT96, "tags": BYTE_ARRAY, "vec": FLOAT}
    for number in range(2):
        part = TABLE.slice(30 * number, 30).to_pydict()
        part["at"] = [at and microseconds(at) for at in part["at"]]
        file = f"part-0000{number}-5aa13b42-c000.snappy.parquet"
        write_old(folder / file, {name: (kinds[name], part[name]) for name in kinds}, 13)
        (folder / f".{file}.crc").write_bytes(b"crc\0\0\0\2\0")
    empty = TABLE.slice(0, 0)
    write(folder / "part-00002.parquet", empty, flavor="spark", use_compliant_nested_type=False)
    (folder / "_SUCCESS").touch()


WRITERS = {
    "pyarrow": lambda folder: write(folder / "a.parquet", TABLE),
    "pandas": by_pandas,
    "polars": by_polars,
    "duckdb v1": lambda folder: by_duckdb(folder, "V1"),
    "duckdb v2": lambda folder: by_duckdb(folder, "V2"),
    "spark": like_spark,
}


def comparable(found):
    return [
        (
            row["id"],
            row["word"],
            row["at"] and microseconds(row["at"]),
            row["tags"] if row["tags"] is None else list(row["tags"]),
            np.array(row["vec"], np.float32).tobytes(),
        )
        for row in found
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writer_gives_the_same_rows(client, name, tmp_path, writer):
    WRITERS[writer](tmp_path)
    expected = comparable(TABLE.to_pylist())
    assert comparable(pq.read_table(tmp_path).to_pylist()) == expected
    assert comparable(printed(tmp_path)) == expected
    assert derived_types(tmp_path)["vec"] == "FloatVector"
    open_lake(client, name, tmp_path, KINDS)
    assert sorted(comparable(fetch(client, name))) == expected


@pytest.mark.parametrize("writer", ["pyarrow", "polars", "duckdb"])
def test_hive_folders_of_every_writer(tmp_path, writer):
    places = ["a/b", "São Paulo", "50%", "x=y+z", None, "7"]
    table = pa.table({"id": range(6), "place": places, "year": [2020, -1, None] * 2})
    if writer == "pyarrow":
        pq.write_to_dataset(table, tmp_path, ["year", "place"])
    elif writer == "polars":
        polars.from_arrow(table).write_parquet(tmp_path, partition_by=["year", "place"])
    else:
        duck.connect().from_arrow(table).write_parquet(
            str(tmp_path), partition_by=["year", "place"]
        )
    assert sorted(printed(tmp_path), key=lambda row: row["id"]) == table.to_pylist()


@pytest.fixture
def lake(tmp_path):
    """Sorted by name, the files are in the order of their ids, but not of their sizes."""
    for file, start, size in [("a/10", 0, 5), ("a/9", 5, 30), ("b", 35, 0), ("c", 35, 25)]:
        write(tmp_path / "lake" / f"{file}.parquet", TABLE.slice(start, size), row_group_size=8)
    return tmp_path / "lake"


def test_the_key_is_the_number_of_the_row(lake):
    found = records("query", lake)
    assert list(found[0]) == [KEY, *KINDS]
    assert [(row[KEY], row["id"]) for row in found] == [(key, key) for key in range(60)]
    assert output("count", lake, "--filter", "word is null") == "9\n"
    assert output("count", "c.parquet", cwd=lake) == "25\n"


@pytest.mark.parametrize("metric", [None, "L2", "IP"])
def test_search(lake, tmp_path, metric):
    x, query = VECTORS.astype(float), VECTORS[41].astype(float)
    scores = {
        None: x @ query / np.linalg.norm(x, axis=1) / np.linalg.norm(query),
        "L2": ((x - query) ** 2).sum(1),
        "IP": x @ query,
    }[metric]
    best = (scores if metric == "L2" else -scores).argsort()[:10]
    np.save(tmp_path / "query.npy", VECTORS[41])
    for how in (["--like", 41], ["--vectors", tmp_path / "query.npy"]):
        hits = records("search", lake, *how, *(["--metric", metric] if metric else []))
        assert [(hit["id"], hit["entity"]["id"]) for hit in hits] == [(key, key) for key in best]
        assert [hit["distance"] for hit in hits] == pytest.approx(scores[best], rel=1e-5)


def test_search_by_text(lake):
    hits = records("search", lake, "--text", "8", "--field", "word", "--fields", "id")
    assert [hit["entity"]["id"] for hit in hits] == [8, 26, 35, 44, 53]


def test_an_export_is_a_source_too(lake, tmp_path):
    out = tmp_path / "out.parquet"
    output("export", lake, out, "--filter", "id >= 20")
    expected = comparable(TABLE.slice(20).to_pylist())
    assert comparable(pq.read_table(out).to_pylist()) == expected
    assert comparable(printed(out)) == expected


def test_an_export_does_not_overwrite_its_source(lake):
    before = (lake / "c.parquet").read_bytes()
    assert "c.parquet" in error_of("export", lake, lake / "c.parquet")
    assert (lake / "c.parquet").read_bytes() == before


def test_the_code_of_inspect_declares_the_collection(server, client, lake):
    (report,) = records("inspect", lake)
    assert (report["stored_rows"], report["live_rows"]) == (60, 60)
    exec(report["pymilvus"].replace("127.0.0.1:19530", server.address), scope := {})
    assert sorted(comparable(fetch(client, scope["name"]))) == comparable(TABLE.to_pylist())
    client.drop_collection(scope["name"])


def test_verify_finds_a_damaged_page(lake):
    assert records("verify", lake) == []
    path = lake / "c.parquet"
    content = bytearray(path.read_bytes())
    start = pq.read_metadata(path).row_group(2).column(1).data_page_offset
    content[start : start + 8] = b"\xff" * 8
    path.write_bytes(content)
    result = run("verify", lake, "--format", "jsonl")
    (finding,) = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, finding["severity"]) == (1, "problem")
    assert finding["file"].endswith("c.parquet")


def test_comparisons_need_real_keys(lake):
    for command in (["diff", lake, lake], ["why", 1, lake], ["eval", lake, lake, "--vectors", "-"]):
        assert "key" in error_of(*command, input=json.dumps([0] * 8)).replace(str(lake), "")


def test_a_folder_with_nothing_to_read(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    assert "parquet" in error_of("count", tmp_path).lower()


def test_a_mistyped_file_is_not_taken_for_a_snapshot(tmp_path):
    message = error_of("count", tmp_path / "typo.parquet")
    assert "typo.parquet" in message and "snapshot metadata" not in message


def test_an_export_does_not_become_part_of_its_source(lake):
    for source, out in [(lake, lake / "copy.parquet"), (".", "copy.parquet")]:
        assert "lies in the source" in error_of("export", source, out, cwd=lake)
    assert not (lake / "copy.parquet").exists()


def test_a_mirror(serve, lake):
    client = serve(lake).client()
    assert client.list_collections() == ["lake"]
    fields = client.describe_collection("lake")["fields"]
    assert [field["name"] for field in fields] == [KEY, *KINDS]
    assert (fields[-1]["type"], fields[-1]["params"]["dim"]) == (DataType.FLOAT_VECTOR, 8)
    assert keys_by_id(client, "lake") == {key: key for key in range(60)}
    assert client.search("lake", [VECTORS[17]], limit=1)[0][0].id == 17

    write(lake / "0.parquet", {"extra": [True], "id": [60]})
    move(client, "lake")
    assert served(client, "lake", "id", "extra", "word")[-2:] == [
        (59, None, None),
        (60, True, None),
    ]
    (hit,) = client.search("lake", [VECTORS[17]], limit=1, output_fields=["id"])[0]
    assert hit["entity"]["id"] == 17


def test_derived_types(tmp_path):
    identifier = uuid.UUID(int=2**100)
    cases = {
        "flag": (pa.bool_(), True, "Bool", True),
        "i8": (pa.int8(), -128, "Int8", -128),
        "u8": (pa.uint8(), 255, "Int16", 255),
        "u16": (pa.uint16(), 65535, "Int32", 65535),
        "u32": (pa.uint32(), 2**32 - 1, "Int64", 2**32 - 1),
        "u64": (pa.uint64(), 2**63 - 1, "Int64", 2**63 - 1),
        "half": (pa.float16(), 0.5, "Float", 0.5),
        "a name, with.odd é": (pa.float64(), 0.1, "Double", 0.1),
        "doc": (pa.json_(), '{"a": 1}', "JSON", {"a": 1}),
        "uuid": (pa.uuid(), identifier.bytes, "VarChar", str(identifier)),
        "day": (pa.date32(), date(2020, 1, 2), "Timestamptz", "2020-01-02T00:00:00Z"),
        "d18_0": (pa.decimal128(18, 0), 10**18 - 1, "Int64", 10**18 - 1),
        "d19_0": (pa.decimal128(19, 0), 5, "VarChar", "5"),
        "d15_2": (pa.decimal128(15, 2), Decimal("9999999999999.99"), "Double", 9999999999999.99),
        "d16_2": (pa.decimal128(16, 2), Decimal("-0.50"), "VarChar", "-0.50"),
        "doubles": (pa.list_(pa.float64()), [0.5, 2], "FloatVector", [0.5, 2]),
        "single": (pa.list_(pa.float32()), [0.5], "Array", [0.5]),
        "counts": (pa.list_(pa.int32()), [1, 2], "Array", [1, 2]),
    }
    write(tmp_path / "a.parquet", {k: pa.array([None, v[1]], v[0]) for k, v in cases.items()})
    found = {name: kind.partition("<")[0] for name, kind in derived_types(tmp_path).items()}
    assert found == {KEY: "Int64"} | {name: case[2] for name, case in cases.items()}
    assert printed(tmp_path) == [dict.fromkeys(cases), {k: v[3] for k, v in cases.items()}]


@pytest.mark.parametrize(
    "files",
    [
        [[[1, 2], [3, 4, 5]]],
        [[[1], [2, 3, 4]]],
        [[[1, 2], [3], [4, 5, 6]]],
        [[[1, 2], []]],
        [[[1, 2]], [[3, 4, 5]]],
        [[[1, 2]] * 5000 + [[3]]],
    ],
    ids=["longer", "even total", "as the first on average", "empty", "by file", "late"],
)
def test_real_lists_of_several_lengths_are_arrays(tmp_path, files):
    for number, values in enumerate(files):
        write(tmp_path / f"{number}.parquet", {"x": pa.array(values, pa.list_(pa.float32()))})
    assert [row["x"] for row in printed(tmp_path)] == sum(files, [])
    assert derived_types(tmp_path)["x"].startswith("Array")


def test_a_vector_column_that_starts_with_nulls(tmp_path):
    of = pa.list_(pa.float32())
    write(tmp_path / "a.parquet", {"x": pa.nulls(2)})
    write(tmp_path / "b.parquet", {"x": pa.nulls(2, of)})
    write(
        tmp_path / "c.parquet", {"x": pa.array([None] * 5000 + [[1, 2]], of)}, row_group_size=3000
    )
    assert [hit["id"] for hit in records("search", tmp_path, "--like", 5004)] == [5004]


def test_the_schema_is_the_union_of_the_files(tmp_path):
    old = {"n": pa.array([-1], pa.int8()), "r": pa.array([0.5], pa.float32()), "s": pa.nulls(1)}
    write(tmp_path / "a.parquet", old | {"gone": ["x"]})
    write(tmp_path / "b.parquet", {"s": ["y"], "r": [0.1], "n": pa.array([65535], pa.uint16())})
    write(tmp_path / "c.parquet", {"new": [True]})
    kinds = {"n": "Int32", "r": "Double", "s": "VarChar", "gone": "VarChar", "new": "Bool"}
    assert derived_types(tmp_path) == {KEY: "Int64"} | kinds
    rows = [{"n": -1, "r": 0.5, "gone": "x"}, {"n": 65535, "r": 0.1, "s": "y"}, {"new": True}]
    assert printed(tmp_path) == [dict.fromkeys(kinds) | row for row in rows]


def test_a_column_whose_files_disagree_spoils_no_other(tmp_path):
    write(tmp_path / "a.parquet", {"id": [1], "mixed": [1]})
    write(tmp_path / "b.parquet", {"id": [2], "mixed": ["one"]})
    assert printed(tmp_path, "--fields", "id") == [{"id": 1}, {"id": 2}]
    assert "mixed" in error_of("query", tmp_path, "--fields", "mixed")


def test_hive_columns_are_integers_only_if_all_values_are(tmp_path):
    write(tmp_path / "n=1/s=1/big=1/a.parquet", {"id": [1]})
    write(tmp_path / f"n=__HIVE_DEFAULT_PARTITION__/s=x/big={2**63}/a.parquet", {"id": [2]})
    write(tmp_path / "z.parquet", {"id": [3]})
    assert printed(tmp_path) == [
        {"id": 1, "n": 1, "s": "1", "big": "1"},
        {"id": 2, "n": None, "s": "x", "big": str(2**63)},
        {"id": 3, "n": None, "s": None, "big": None},
    ]


def test_columns_without_a_type_here_are_left_out_with_a_warning(tmp_path):
    columns = {
        "a_struct": [{"id": 7, "b": "x"}],
        "a_map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int32())),
        "id": [1],
        "raw_bytes": [b"\xff"],
        "nested_lists": [[[1]]],
    }
    result = run("query", write(tmp_path / "a.parquet", columns), "--format", "jsonl")
    assert json.loads(result.stdout) == {KEY: 0, "id": 1}
    assert [name for name in columns if name != "id" and name not in result.stderr] == []


def test_columns_with_the_names_of_system_fields(tmp_path):
    write(tmp_path / "a.parquet", {"Timestamp": [5], "RowID": [6], KEY: [7], "id": [8]})
    (row,) = records("query", tmp_path)
    assert (row[KEY], row["id"], row["Timestamp"], row["RowID"]) == (0, 8, 5, 6)


def test_the_code_of_inspect_maps_a_column_with_a_space(server, client, tmp_path):
    path = write(tmp_path / "spaced.parquet", {"id": [1], "unit price": [2.5]})
    run_inspected(server, path)
    assert 2.5 in fetch(client, "spaced")[0].values()


def test_fields_may_name_a_column_with_a_space(tmp_path):
    path = write(tmp_path / "a.parquet", {"id": [1], "unit price": [2.5]})
    assert printed(path, "--fields", "unit price") == [{"unit price": 2.5}]


def test_the_files_of_parquet_testing_give_all_their_rows():
    paths = set(real_data("parquet-testing").glob("*.parquet"))
    # Spark overflowed when it wrote one of these timestamps.
    paths.remove(real_data("parquet-testing/int96_from_spark.parquet"))
    assert paths
    for path in sorted(paths):
        groups = pq.read_metadata(path)
        total = sum(groups.row_group(i).num_rows for i in range(groups.num_row_groups))
        assert output("query", path, "--format", "jsonl").count("\n") == total, path.name


@pytest.mark.parametrize(
    "spelling", ["./h", "h/", "h//.", "h/year=2020/..", "../here/h", "link/../h"]
)
def test_folders_give_their_columns_however_the_source_is_spelled(tmp_path, spelling):
    here = tmp_path / "here"
    write(here / "h" / "year=2020" / "a.parquet", {"id": [1]})
    (here / "link").symlink_to(here / "h")
    (here / "h" / "README").symlink_to("gone")
    assert output("count", spelling, "--filter", "year == 2020", cwd=here) == "1\n"


@pytest.mark.parametrize("empty", ["0", "2"])
def test_a_column_of_nulls_has_no_say_in_the_type(tmp_path, empty):
    write(tmp_path / f"{empty}.parquet", {"id": [0], "x": pa.array([None], pa.float64())})
    write(tmp_path / "1.parquet", {"id": [1], "x": ["text"]})
    assert {row["id"]: row["x"] for row in printed(tmp_path)} == {0: None, 1: "text"}


def test_nulls_and_strings_keep_their_rows_wherever_a_run_of_rows_starts(tmp_path):
    noise = np.random.default_rng(3)
    keys = np.arange(3000)
    kept = noise.random(len(keys)) > 0.03
    nulls = noise.random(len(keys)) < 0.3
    words = ["é" * (key % 5) for key in keys]
    shorts = pa.array(keys.astype(np.int16), mask=nulls)
    table = pa.table({"kept": kept, "short": shorts, "word": words})
    pq.write_table(table, tmp_path / "0.parquet", row_group_size=1001)
    found = printed(tmp_path, "--filter", "kept == true")
    assert found == table.filter(kept).to_pylist()


def test_types_that_differ_lose_nothing_and_are_not_guessed(tmp_path):
    long = Decimal("1.0000000000000001")
    write(tmp_path / "0.parquet", {"x": [Decimal("1.50")], "at": pa.array([1], pa.timestamp("ms"))})
    write(tmp_path / "1.parquet", {"x": [long], "at": [5]})
    assert printed(tmp_path, "--fields", "x") == [{"x": "1.50"}, {"x": str(long)}]
    assert "field type mismatch" in error_of("query", tmp_path, "--fields", "at")
