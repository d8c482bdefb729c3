"""Declaring functions, and the life of the files that hold their outputs."""

import shutil
import struct

import fastavro
import pyarrow.parquet as pq
import pytest
from pymilvus import DataType, Function, FunctionType

from support.common import changes, own_files, refused
from support.processes import wait_until
from support.server import refresh
from support.snapshots import at
from support.texts import (
    BM25,
    Bm25,
    assert_best,
    bucket_of,
    open_texts,
    prose,
    schema_with,
    term_counts,
)

TEXTS = prose(1500)


def outputs(data_dir):
    return {name: written for name, written in own_files(data_dir).items() if "/_data/" in name}


def test_describing_and_repeating_a_declaration(client, name, tmp_path, virtual):
    source = bucket_of(tmp_path, ["a"]).snapshot()
    for _ in range(2):
        client.create_collection(name, schema=schema_with(source, virtual=virtual))
    described = client.describe_collection(name)
    (function,), output = described["functions"], described["fields"][-1]
    assert (output["name"], output["field_id"], output["is_function_output"]) == (
        "terms",
        1_000_001,
        True,
    )
    assert (
        function["name"],
        function["type"],
        list(function["input_field_ids"]),
        list(function["output_field_ids"]),
    ) == ("bm25", FunctionType.BM25, [104], [1_000_001])
    with refused(1100, "already exists"):
        client.create_collection(
            name, schema=schema_with(source, virtual=virtual, analyzer_params={"type": "english"})
        )


def test_bad_declarations(client, name, tmp_path, monkeypatch):
    monkeypatch.setattr(Function, "verify", lambda *_: None)  # Other clients check less.
    source = bucket_of(tmp_path, ["a"]).snapshot()
    mapped = schema_with(source, None).add_field(
        "terms", DataType.SPARSE_FLOAT_VECTOR, external_field="text"
    )
    for schema, reason in [
        (schema_with(source, enable_analyzer=False), "needs enable_analyzer"),
        (
            schema_with(source, Function("f", FunctionType.BM25, "id", "terms")),
            "must be a VarChar or Text",
        ),
        (schema_with(source, BM25, "FLOAT_VECTOR", 4), "must be a SparseFloatVector"),
        (
            schema_with(
                source, Function("f", FunctionType.BM25, "text", "terms", params={"k1": 2})
            ),
            "BM25 parameter k1",
        ),
        (
            schema_with(source).add_function(Function("g", FunctionType.BM25, "text", "terms")),
            "more than one function",
        ),
        (mapped.add_function(BM25), "no external_field"),
        (schema_with(source, multi_analyzer_params={"by_field": "id"}), "multi_analyzer_params"),
    ]:
        with refused(1100, reason):
            client.create_collection(name, schema=schema)


def test_outputs_are_column_groups_that_others_can_read(serve, tmp_path, data_dir):
    texts = prose(40_000)
    open_texts(serve().client(), "c", schema_with(bucket_of(tmp_path, texts, 1).snapshot()))
    (path,) = data_dir.rglob("manifest-1.avro")
    with path.open("rb") as file:
        (manifest,) = fastavro.reader(file)
    group = manifest["column_groups"][-1]
    assert group["columns"] == ["1000001"] and len(group["files"]) > 1
    tables = [pq.read_table(path.parents[1] / "_data" / file["path"]) for file in group["files"]]
    assert tables[0].schema[0].metadata == {b"PARQUET:field_id": b"1000001"}
    stored = [
        dict(struct.iter_unpack("<If", row))
        for table in tables
        for row in table["1000001"].to_pylist()
    ]
    assert stored == list(map(term_counts, texts))


def test_only_new_segments_get_new_outputs(serve, tmp_path, data_dir, virtual):
    bucket, client = bucket_of(tmp_path, TEXTS[:1000], 2), serve().client()
    open_texts(client, "c", schema_with(bucket.snapshot(), virtual=virtual))
    before = outputs(data_dir)
    for key in (600, 601):
        bucket.add_l0([(key, at(1))])
        refresh(client, "c", bucket.snapshot())
    assert outputs(data_dir) == before and len(before) == 2
    del bucket.segments[0]
    bucket.add_segment({"id": range(1000, 1500), "text": TEXTS[1000:]})
    assert changes(client, refresh(client, "c", bucket.snapshot())) == (1, 0, 1, 1)
    client.release_collection("c")
    client.load_collection("c")
    assert len(outputs(data_dir)) == 2 and len(outputs(data_dir).items() & before.items()) == 1
    scores = {
        key + 500: score
        for key, score in Bm25(TEXTS[500:]).scores(TEXTS[600]).items()
        if key not in (100, 101)
    }
    (hits,) = client.search("c", [TEXTS[600]], output_fields=["id"])
    assert_best(
        sorted(
            ({"id": hit["entity"]["id"], "distance": hit["distance"]} for hit in hits),
            key=lambda hit: (-hit["distance"], hit["id"]),
        ),
        scores,
        10,
    )
    client.drop_collection("c")
    assert not own_files(data_dir)


def test_an_iterator_keeps_the_outputs_of_its_version(serve, tmp_path, data_dir):
    bucket, client = bucket_of(tmp_path, TEXTS, 1), serve("--memory", 60_000).client()
    open_texts(client, "c", schema_with(bucket.snapshot()))
    old = set(outputs(data_dir))
    iterator = client.search_iterator("c", ["w20"], batch_size=30)
    hits = list(iterator.next())
    bucket.add_segment({"id": [9999], "text": ["w20"]})
    refresh(client, "c", bucket.snapshot(bucket.segments[1:]))
    while page := iterator.next():
        hits += page
    assert_best(hits, Bm25(TEXTS).scores("w20"), 9999)
    assert old and old < set(outputs(data_dir))
    client.release_collection("c")
    wait_until(lambda: not old & set(outputs(data_dir)))
    assert len(outputs(data_dir)) == 1


@pytest.mark.parametrize("harm", ["copied", "removed", "truncated", "manifest removed"])
def test_a_restart_and_repairs(serve, tmp_path, data_dir, harm):
    with serve() as server:
        open_texts(server.client(), "c", schema_with(bucket_of(tmp_path, TEXTS).snapshot()))
    victim = data_dir / min(outputs(data_dir))
    if harm == "copied":  # Which gives every file another time.
        shutil.copytree(data_dir.rename(tmp_path / "old"), data_dir, copy_function=shutil.copy)
    elif harm == "truncated":
        victim.write_bytes(victim.read_bytes()[:-1])
    else:
        (victim if harm == "removed" else victim.parents[1] / "_metadata/manifest-1.avro").unlink()
    client = serve().client()
    if harm != "copied":
        with pytest.raises(Exception, match="data directory"):
            client.search("c", ["w5"])
    assert changes(client, refresh(client, "c")) == (
        (3, 0, 0, 0) if harm == "copied" else (2, 0, 1, 1)
    )
    assert_best(client.search("c", ["w15 w16"])[0], Bm25(TEXTS).scores("w15 w16"), 10)
