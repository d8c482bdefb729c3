"""Declared collections over folders of Parquet files."""

import json
import os
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pymilvus import DataType, Function, FunctionType, MilvusClient

from support.common import changes, count, error_of, records, refused, run
from support.lakes import (
    ICEBERG,
    KEY,
    PARQUET,
    declare,
    failure,
    field_of,
    ids_in,
    keys_by_id,
    move,
    open_lake,
    served,
    write,
)
from support.paths import MTABLE
from support.remote import KEYS
from support.server import SPEC, create_index, index_and_load, refresh, schema_for
from support.stores import REGION

KINDS = {"id": "Int64", "vec": "FloatVector:2"}
ADDED_FIELDS = {"mtable.allow_added_fields": "true"}


def rows(*ids):
    vectors = pa.array([[key, 1] for key in ids], pa.list_(pa.float32()))
    return {"id": pa.array(ids, pa.int64()), "vec": vectors}


def ids(client, name):
    return list(keys_by_id(client, name))


@pytest.mark.parametrize("spec", [PARQUET, "{}"])
def test_create_reads_nothing(client, name, tmp_path, spec):
    declare(client, name, tmp_path / "later", KINDS, spec, prefix="my_")
    key, *mapped = client.describe_collection(name)["fields"]
    assert (key["name"], key["type"]) == (KEY, DataType.INT64)
    assert key["is_primary"] and key["auto_id"]
    assert [(f["name"], f["external_field"], f["nullable"]) for f in mapped] == [
        ("my_id", "id", True),
        ("my_vec", "vec", True),
    ]
    assert "later" in failure(client, name)
    write(
        tmp_path / "later" / "a.parquet", rows(1, 2) | {"my_id": [8, 9], "unmapped": [{"a": 1}] * 2}
    )
    refresh(client, name)
    index_and_load(client, name)
    assert served(client, name, "my_id", "my_vec") == [(1, [1, 1]), (2, [2, 1])]


def test_field_ids_count_from_101_after_the_virtual_key(client, name, tmp_path):
    declare(client, name, tmp_path, KINDS)
    fields = client.describe_collection(name)["fields"]
    assert [field["field_id"] for field in fields] == [1_000_000, 101, 102]


def test_a_primary_key_is_refused(client, name, tmp_path):
    key = field_of("id", "Int64")
    key.primary = True
    with refused(1100, "primary"):
        client.create_collection(name, schema=schema_for(tmp_path, [key], spec=PARQUET))


@pytest.mark.parametrize("spec", [ICEBERG, SPEC])
def test_a_refresh_cannot_change_the_format(client, name, tmp_path, spec):
    open_lake(client, name, write(tmp_path / "a.parquet", rows(1)), KINDS)
    assert "format" in failure(client, name, tmp_path / "v1.metadata.json", spec)
    assert ids(client, name) == [1]


def test_which_names_count(client, name, tmp_path):
    counted = [
        *["a.parquet", "b.PARQUET", "c.parq", "d.Pq", "e.parquet.gzip", "f.snappy.parquet"],
        *["000000_0", "deep/er/g.parquet", "_k=v/h.parquet", "sp ace/é %41#?.parquet"],
        *["table.parquet/part-0.parquet", "v1.2/000001_0"],
    ]
    skipped = [
        *["_a.parquet", ".b.parquet", "_temporary/0/c.parquet", ".trash/d.parquet", "_metadata"],
        *["e.csv", "f.parquet.crc", "g.parquet.tmp", "deep/_h.parquet", "_k=v.parquet", "i.json"],
    ]
    for key, file in enumerate(counted + skipped):
        write(tmp_path / file, rows(key))
    for stray, content in {"_SUCCESS": "", "README": "Not Parquet.\n", "empty": ""}.items():
        (tmp_path / stray).write_text(content)
    (tmp_path / "hollow").mkdir()
    open_lake(client, name, tmp_path, KINDS)
    assert ids(client, name) == list(range(len(counted)))


def test_the_source_itself_may_have_any_name(client, name, tmp_path):
    path = write(tmp_path / ".cache" / "_out" / "a.parquet", rows(1))
    write(tmp_path / ".cache" / "_out2" / "a.parquet", rows(2))
    open_lake(client, name, path.parent, KINDS)
    for source in (f"{path.parent}/", path):
        move(client, name, source)
        assert ids(client, name) == [1]


def test_files_without_rows_are_fine_but_no_files_are_not(client, name, tmp_path):
    empty = write(tmp_path / "a.parquet", rows())
    pq.ParquetWriter(tmp_path / "b.parquet", pq.read_schema(empty)).close()  # No row group.
    open_lake(client, name, tmp_path, KINDS)
    assert count(client, name) == 0
    write(tmp_path / "c.parquet", rows(1))
    assert move(client, name) == (0, 0, 1, 0)
    for path in tmp_path.iterdir():
        path.rename(path.with_suffix(".bak"))
    assert "parquet" in failure(client, name).lower()
    assert ids(client, name) == [1]


@pytest.mark.parametrize("content", [b"", b"id,vec\n1,2\n", b"PAR1" + bytes(100)])
def test_a_file_that_is_parquet_only_in_name_is_an_error(client, name, tmp_path, content):
    write(tmp_path / "a.parquet", rows(1))
    open_lake(client, name, tmp_path, KINDS)
    (tmp_path / "broken.parquet").write_bytes(content)
    assert "broken.parquet" in failure(client, name)
    assert ids(client, name) == [1]


@pytest.mark.parametrize("within", ["", "nested"])
@pytest.mark.parametrize(
    ("marker", "word"),
    [
        ("_delta_log/00000000000000000000.json", "delta"),
        (".hoodie/hoodie.properties", "hudi"),
        ("metadata/00001-5c7d.metadata.json", "iceberg"),
    ],
)
def test_the_folder_of_a_table_format_is_refused(client, name, tmp_path, marker, word, within):
    write(tmp_path / within / "data" / "a.parquet", rows(1))
    (tmp_path / within / marker).parent.mkdir()
    (tmp_path / within / marker).write_text("{}")
    declare(client, name, tmp_path, KINDS)
    assert word in failure(client, name).lower()
    assert word in error_of("count", tmp_path, "--spec", PARQUET).lower()
    assert run("count", tmp_path).returncode == 2


def test_hive_folders_supply_what_a_file_lacks(client, name, tmp_path):
    null = "__HIVE_DEFAULT_PARTITION__"
    write(tmp_path / "year=2020/city=S%C3%A3o%20Paulo%2Fx%3D1/a.parquet", rows(1, 2))
    write(tmp_path / f"year=-5/more/city={null}/a.parquet", rows(3))
    write(tmp_path / f"city=007/year={null}/a.parquet", rows(4))
    write(tmp_path / "year=1999/city=a+b 100%/a.parquet", rows(5) | {"year": [2001]})
    open_lake(client, name, tmp_path, KINDS | {"year": "Int16", "city": "VarChar"})
    assert served(client, name, "id", "year", "city") == [
        (1, 2020, "São Paulo/x=1"),
        (2, 2020, "São Paulo/x=1"),
        (3, -5, None),
        (4, None, "007"),
        (5, 2001, "a+b 100%"),
    ]
    (hits,) = client.search(name, [[9, 1]], filter="year == 2020", output_fields=["id"])
    assert [hit["entity"]["id"] for hit in hits] == [2, 1]
    for value in ("40000", "soon"):
        path = write(tmp_path / f"year={value}/city=x/late.parquet", rows(6))
        reason = failure(client, name)
        assert "field type mismatch" in reason and "late.parquet" in reason
        path.unlink()


def test_hive_folders_of_other_types(client, name, tmp_path):
    write(tmp_path / "day=2024-02-29/at=2024-02-29 01%3A02%3A03/ok=true/f=1.5/a.parquet", rows(1))
    kinds = {"day": "Timestamptz", "at": "Timestamptz", "ok": "Bool", "f": "Double"}
    open_lake(client, name, tmp_path, kinds)
    expected = ("2024-02-29T00:00:00Z", "2024-02-29T01:02:03Z", True, 1.5)
    assert served(client, name, *kinds) == [expected]


def test_a_column_that_a_file_lacks(client, name, tmp_path):
    write(tmp_path / "new.parquet", rows(1) | {"label": ["x"]})
    write(tmp_path / "old.parquet", {"id": [2]})
    declare(client, name, tmp_path, {"id": "Int64", "label": "VarChar"})
    reason = failure(client, name)
    assert "old.parquet" in reason and "label" in reason

    lenient = f"{name}_lenient"
    open_lake(client, lenient, tmp_path, KINDS | {"label": "VarChar"}, properties=ADDED_FIELDS)
    assert served(client, lenient, "id", "label", "vec") == [(1, "x", [1, 1]), (2, None, None)]
    assert [len(hits) for hits in client.search(lenient, [[0, 0]])] == [1]
    assert count(client, lenient, "label is null") == 1


def test_a_column_that_all_files_lack_is_always_an_error(client, name, tmp_path):
    write(tmp_path / "a.parquet", rows(1) | {"Label": ["x"]})
    declare(client, name, tmp_path, KINDS | {"label": "VarChar"}, properties=ADDED_FIELDS)
    assert "label" in failure(client, name)


def test_a_field_added_to_the_collection(client, name, tmp_path):
    write(tmp_path / "a.parquet", rows(1, 2) | {"the.size": [10, 20]})
    open_lake(client, name, tmp_path, KINDS, properties=ADDED_FIELDS)
    keys = keys_by_id(client, name)
    client.add_collection_field(
        name, "size", DataType.INT32, nullable=True, external_field="the.size"
    )
    move(client, name)
    assert served(client, name, KEY, "size") == [(keys[1], 10), (keys[2], 20)]


def test_a_segment_survives_if_all_its_files_do(server, client, name, tmp_path):
    write(tmp_path / "m.parquet", rows(1, 2))
    write(tmp_path / "n.parquet", rows(3))
    assert changes(client, open_lake(client, name, tmp_path, KINDS)) == (0, 0, 1, 0)
    first = keys_by_id(client, name)
    assert sorted(key & 0xFFFFFFFF for key in first.values()) == [0, 1, 2]
    assert move(client, name) == (1, 0, 0, 0)

    write(tmp_path / "a.parquet", rows(4))
    logged = len(server.log())
    assert move(client, name) == (1, 0, 1, 0)
    assert "1 segments kept, 0 updated, 1 added, 0 dropped" in server.log()[logged:]
    second = keys_by_id(client, name)
    assert first.items() < second.items()

    (tmp_path / "n.parquet").unlink()
    assert move(client, name) == (1, 0, 1, 1)
    third = keys_by_id(client, name)
    assert list(third) == [1, 2, 4]
    assert set(third.values()) & set(second.values()) == {second[4]}


def test_a_file_rewritten_at_the_same_size_is_noticed(client, name, tmp_path):
    path = write(tmp_path / "a.parquet", rows(5, 6), compression="none")
    before = path.stat()
    open_lake(client, name, tmp_path, KINDS)
    assert ids(client, name) == [5, 6]
    write(path, rows(3, 4), compression="none")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 1_000_000))
    assert path.stat().st_size == before.st_size
    assert move(client, name) == (0, 0, 1, 1)
    (hits,) = client.search(name, [[4, 1]], output_fields=["id"])
    assert [(hit["entity"]["id"], hit.distance) for hit in hits] == [(4, 0), (3, 1)]


def test_files_are_cut_and_packed(client, name, tmp_path):
    sizes = {"a": 100_000, "b": 2_300_000, "c": 500_000, "d": 600_000}
    start = 0
    for stem, size in sizes.items():
        values = {"id": np.arange(start, start := start + size, dtype=np.int32)}
        options = {"use_dictionary": False, "compression": "none", "row_group_size": 700_000}
        write(tmp_path / f"{stem}.parquet", values, **options)
    open_lake(client, name, tmp_path, {"id": "Int32"})
    # The first id of each fragment, and the end.
    cuts = [0, 100_000, 1_100_000, 2_100_000, 2_400_000, 2_900_000, 3_500_000]
    found = client.query(name, f"id in {cuts + [cut - 1 for cut in cuts]}", ["id"])
    keys = {row["id"]: row[KEY] for row in found}
    segments = {}
    for first, end in zip(cuts, cuts[1:], strict=False):
        assert keys[end - 1] - keys[first] == end - 1 - first
        segments.setdefault(keys[first] >> 32, []).append(first)
    assert sorted(segments.values()) == [
        [0, 2_900_000],
        [100_000],
        [1_100_000],
        [2_100_000, 2_400_000],
    ]
    assert client.query(name, "", ["sum(id)"]) == [{"sum(id)": sum(range(3_500_000))}]

    (tmp_path / "c.parquet").unlink()
    assert move(client, name) == (3, 0, 1, 1)
    assert count(client, name) == 3_000_000


def test_a_restart_keeps_keys_and_folder_values(serve, tmp_path):
    write(tmp_path / "lake" / "year=2020" / "a.parquet", rows(1, 2))
    write(tmp_path / "lake" / "year=2021" / "a.parquet", rows(3) | {"label": ["x"]})
    kinds = KINDS | {"year": "Int32", "label": "VarChar"}
    server = serve()
    open_lake(client := server.client(), "docs", tmp_path / "lake", kinds, properties=ADDED_FIELDS)
    before = served(client, "docs", *kinds, KEY)
    assert [row[2:4] for row in before] == [(2020, None), (2020, None), (2021, "x")]
    server.stop()
    client = serve().client()
    assert served(client, "docs", *kinds, KEY) == before
    assert move(client, "docs") == (1, 0, 0, 0)


def test_a_link_cannot_lead_out_of_what_is_allowed(tmp_path):
    write(tmp_path / "lake" / "a.parquet", rows(1))
    (tmp_path / "lake" / "b.parquet").symlink_to(write(tmp_path / "blobs" / "b", rows(2)))
    assert "--allow" in error_of("query", tmp_path / "lake")
    assert ids_in(tmp_path / "lake", "--allow", tmp_path / "blobs") == [1, 2]


def test_a_function_over_a_column(client, name, tmp_path):
    write(tmp_path / "a.parquet", {"body": ["red fox", None]})
    write(tmp_path / "b.parquet", {"body": pa.array([b"blue whale", b"red red wine"])})
    schema = MilvusClient.create_schema(external_source=str(tmp_path), external_spec=PARQUET)
    options = {"max_length": 64, "enable_analyzer": True, "external_field": "body"}
    schema.add_field("text", DataType.VARCHAR, **options)
    schema.add_field("terms", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["terms"]))
    client.create_collection(name, schema=schema)
    refresh(client, name)
    create_index(client, name, "terms", metric="BM25")
    client.load_collection(name)
    (hits,) = client.search(name, ["red"], output_fields=["text"])
    assert [hit["entity"]["text"] for hit in hits] == ["red red wine", "red fox"]


def test_the_flow_of_the_pymilvus_example(serve, minio, tmp_path):
    """examples/external_collection_example.py there, with the full URL that Milvus 3.0 asks for."""
    vectors = np.random.default_rng(1).random((5000, 128), np.float32)
    for number, keys in enumerate(np.split(np.arange(5000), 5)):
        columns = {
            "id": keys,
            "name": [f"product_{key}" for key in keys],
            "vector": pa.FixedSizeListArray.from_arrays(vectors[keys].ravel(), 128),
        }
        write(tmp_path / "bucket" / "external-demo" / f"data_{number}.parquet", columns)
    bucket = minio.upload(tmp_path / "bucket")
    source = f"minio://127.0.0.1:{minio.port}/{bucket}/external-demo/"
    spec = json.dumps({"format": "parquet", "extfs": {"region": REGION, **KEYS}})
    client, name = serve("--allow", f"{minio.url}/{bucket}").client(), "product_embeddings"

    schema = client.create_schema(external_source=source, external_spec=spec)
    schema.add_field("product_id", DataType.INT64, external_field="id")
    schema.add_field("product_name", DataType.VARCHAR, max_length=256, external_field="name")
    schema.add_field("embedding", DataType.FLOAT_VECTOR, dim=128, external_field="vector")
    assert not client.has_collection(name)
    client.create_collection(name, schema=schema)
    assert client.describe_collection(name)["external_source"] == source
    job = refresh(client, name)
    assert job.progress == 100 and job.start_time <= job.end_time
    index_and_load(client, name)

    query = vectors[1234] + 0.25
    distances = ((vectors.astype(float) - query) ** 2).sum(1)
    wanted = ["product_id", "product_name"]
    (hits,) = client.search(name, [query], limit=5, output_fields=wanted, anns_field="embedding")
    assert [(*(hit["entity"][field] for field in wanted), hit.distance) for hit in hits] == [
        (key, f"product_{key}", pytest.approx(distances[key])) for key in distances.argsort()[:5]
    ]
    listed = client.list_refresh_external_collection_jobs(collection_name=name)
    assert [(one.job_id, one.state) for one in listed] == [(job.job_id, "RefreshCompleted")]
    client.drop_collection(name)
    assert not client.has_collection(name)


def test_a_prefix_in_an_object_store(serve, minio, tmp_path):
    files = ["lake/k=a%20b/1.parquet", "lake/k=c+d é/000000_0", "lake2/k=x/1.parquet"]
    for key, file in enumerate([*files, "lake/_temporary/1.parquet"]):
        write(tmp_path / "bucket" / file, rows(key))
    bucket = minio.upload(tmp_path / "bucket")
    for marker in ("lake/hollow/", "lake/_SUCCESS", "lake/k=c_$folder$"):
        minio.s3.put_object(Bucket=bucket, Key=marker, Body=b"")
    source, extfs = f"minio://127.0.0.1:{minio.port}/{bucket}/lake", {"region": REGION, **KEYS}
    spec = json.dumps({"extfs": extfs})
    client = serve("--allow", f"{minio.url}/{bucket}").client()
    open_lake(client, "docs", source, KINDS | {"k": "VarChar"}, spec)
    assert served(client, "docs", "id", "k") == [(0, "a b"), (1, "c+d é")]
    assert move(client, "docs") == (1, 0, 0, 0)

    rewritten = write(tmp_path / "new.parquet", rows(7)).read_bytes()
    minio.s3.put_object(Bucket=bucket, Key=files[0], Body=rewritten)
    assert move(client, "docs") == (0, 0, 1, 1)
    assert ids(client, "docs") == ids_in(source, "--spec", spec) == [1, 7]
    (row,) = records("query", f"{source}2/k=x/1.parquet", "--spec", spec)
    assert row["id"] == 2


@pytest.mark.parametrize("mode", [0o600, 0o300], ids=["not searchable", "not readable"])
def test_a_folder_that_is_closed_is_not_passed_over(tmp_path, mode):
    for name in ("open", "closed"):
        (tmp_path / name).mkdir()
        pq.write_table(pa.table({"id": [1]}), tmp_path / name / "a.parquet")
    (tmp_path / "closed").chmod(mode)
    as_a_user = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    done = subprocess.run([*as_a_user, MTABLE, "count", tmp_path], capture_output=True, text=True)
    (tmp_path / "closed").chmod(0o700)
    assert (done.returncode, done.stdout) == (2, "")
    assert "closed: Permission denied" in done.stderr
