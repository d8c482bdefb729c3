"""Files from Milvus servers and from Milvus's storage library, against their known contents."""

import json
import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest

from support.common import count, decoded, output, records, run_inspected
from support.encodings import Field
from support.paths import MTABLE, real_data
from support.server import Server, open_collection


def snapshot(name):
    (source,) = real_data(f"milvus/snapshots/{name}").glob("files/snapshots/*/metadata/*.json")
    return source


def schema_of(source):
    return json.loads(source.read_text())["collection"]["schema"]


def fields_of(source):
    return [
        Field(
            int(f["fieldID"]),
            f["name"],
            f["data_type"],
            f.get("is_primary_key", False),
            f.get("nullable", False),
            f.get("element_type"),
            {p["key"]: int(p["value"]) for p in f.get("type_params", [])},
        )
        for f in schema_of(source)["fields"]
        if int(f.get("fieldID", 0)) >= 100 and not f.get("is_dynamic")
    ]


def as_documented(field, value):
    """A value from pymilvus or from a command, in the spelling of expected.jsonl."""
    if value is None:
        return None
    raw = value[0] if isinstance(value, list) and value and isinstance(value[0], bytes) else value
    if field.type == "Geometry":
        x, y = map(float, value.removeprefix("POINT (").removesuffix(")").split())
        return struct.pack("<BIdd", 1, 1, x, y).hex()
    if field.type == "Timestamptz":
        since = datetime.fromisoformat(value) - datetime(1970, 1, 1, tzinfo=UTC)
        return since // timedelta(microseconds=1)
    if field.type == "SparseFloatVector":
        return [[int(index), weight] for index, weight in value.items()]
    if not isinstance(raw, bytes):
        return list(value) if field.type == "Array" else value
    if field.type == "BFloat16Vector":
        return (np.frombuffer(raw, "<u2").astype("<u4") << 16).view("<f4").tolist()
    if field.type == "BinaryVector":
        return raw.hex()
    return np.frombuffer(raw, "<f2" if field.type == "Float16Vector" else "i1").tolist()


def comparable(rows, fields, convert=lambda field, value: value):
    return sorted(json.dumps([convert(f, row[f.name]) for f in fields]) for row in rows)


def documented(name):
    text = real_data(f"milvus/snapshots/{name}/expected.jsonl").read_text()
    return [json.loads(line) for line in text.split("\n") if line]


WITH_ROWS = [("struct-array-306", 4), ("all-types", 170), ("varchar-evolved", 96)]


@pytest.mark.parametrize(("sample", "live"), WITH_ROWS)
def test_declared_collections_give_the_documented_rows(client, name, virtual, sample, live):
    source = snapshot(sample)
    fields = fields_of(source)
    open_collection(client, name, source, fields, virtual)
    assert count(client, name) == live
    found = client.query(name, "", limit=1000)
    assert comparable(found, fields, as_documented) == comparable(documented(sample), fields)


@pytest.mark.parametrize(("sample", "live"), WITH_ROWS)
def test_commands_give_the_documented_rows(sample, live):
    source = snapshot(sample)
    fields = fields_of(source)
    if schema_of(source).get("enable_dynamic_field"):
        fields.append(Field(0, "$meta", "JSON"))
    assert int(output("count", source)) == live
    assert comparable(records("query", source), fields, as_documented) == comparable(
        documented(sample), fields
    )


@pytest.mark.parametrize(("sample", "live"), WITH_ROWS)
def test_a_mirror_gives_the_documented_rows(sample, live):
    source = snapshot(sample)
    schema, fields = schema_of(source), fields_of(source)
    structs = [Field(0, s["name"], "Struct") for s in schema.get("struct_array_fields", [])]
    expected = documented(sample)
    with Server(MTABLE, source) as server:
        client = server.client()
        found = client.query(schema["name"], "", limit=1000)
        described = {f["name"]: f for f in client.describe_collection(schema["name"])["fields"]}
        found = [found[i] for i in range(live)]
    for row in found:
        row["$meta"] = {key: row[key] for key in row if key not in described}
    for row in expected:
        row.setdefault("$meta", {})
    fields += [*structs, Field(0, "$meta", "JSON")]
    assert comparable(found, fields, as_documented) == comparable(expected, fields)
    for of in structs:
        assert comparable(records("query", source), [of]) == comparable(expected, [of])
        members = [member["name"] for member in described[of.name]["struct_fields"]]
        assert members == list(expected[0][of.name][0])


@pytest.mark.parametrize("sample", [sample for sample, _ in WITH_ROWS])
def test_an_export_is_the_documented_rows_in_order(sample, tmp_path):
    def plain(value):
        if isinstance(value, datetime):
            return (value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        return value.hex()

    output("export", snapshot(sample), tmp_path / "out.parquet")
    found = json.loads(
        json.dumps(pq.read_table(tmp_path / "out.parquet").to_pylist(), default=plain)
    )
    for row in found:
        row |= {key: row[key] and json.loads(row[key]) for key in row.keys() & {"doc", "$meta"}}
        if "vec_sparse" in row:
            row["vec_sparse"] = [list(entry.values()) for entry in row["vec_sparse"]]
    assert found == documented(sample)


@pytest.mark.parametrize("sample", ["many-rows", "words", *(sample for sample, _ in WITH_ROWS)])
def test_the_samples_are_sound_and_can_be_declared_as_inspect_says(server, client, name, sample):
    source = snapshot(sample)
    assert output("verify", source) == ""
    run_inspected(server, source, rename=name)
    assert count(client, name) == int(output("count", source))


def test_many_rows(client, name, virtual):
    source = snapshot("many-rows")
    expected = [
        {
            "id": 3 * i,
            "text": None if i % 10 == 9 else f"text-{i}",
            "vec": [i] + [(7 * i + 3 * j) % 64 - 32 for j in range(1, 16)],
        }
        for i in range(20_000)
        if i % 100
    ]
    assert records("query", source) == expected
    open_collection(client, name, source, fields_of(source), virtual)
    found = client.query(name, "id >= 0", output_fields=["id", "text", "vec"])
    assert [{key: row[key] for key in expected[0]} for row in found] == expected
    assert sum(row["id"] for row in found) == 594_000_000


def test_the_neighbours_of_man(client, name, virtual):
    source, vectors = snapshot("words"), real_data("embeddings/word2vec-1000x300.fvecs")
    man = np.fromfile(vectors, "<f4").reshape(1000, 301)[186, 1:]
    expected = [("man", 1.0), ("woman", 0.7664), ("boy", 0.6825), ("girl", 0.5922)]
    open_collection(client, name, source, fields_of(source), virtual, metric="COSINE")
    for hits in (
        client.search(name, [man], limit=4, output_fields=["word"])[0],
        records("search", source, "--like", 186, "--limit", 4),
        records("search", source, "--vectors", vectors, "--limit", 4)[4 * 186 : 4 * 187],
    ):
        assert [(hit["entity"]["word"], round(hit["distance"], 4)) for hit in hits] == expected


def test_a_servers_delete_logs():
    folder = real_data("milvus/server")
    delta = decoded("deletes", folder / "v3-delta-469093182140298464.parquet")
    assert sorted(delta) == [[key, 469093213902995459] for key in range(10)]
    legacy = decoded("deletes", folder / "l0_delta_log")
    assert sorted(legacy) == [[key, 455257023810633736] for key in range(50)]


def test_a_servers_descriptor():
    folder = real_data("milvus/server")
    expected = json.loads((folder / "seg_manifest.expected.json").read_text())
    found = decoded("descriptor", folder / "seg_manifest.avro", 1)
    assert found.pop("groups") == [
        [index, log["log_path"], log["entries_num"]]
        for index, group in enumerate(expected["binlog_files"])
        for log in group["binlogs"]
    ]
    assert found.pop("stats") == [expected["statslog_files"][0]["binlogs"][0]["log_path"]]
    assert found.pop("delete_logs") == 0
    assert found == {key: expected[key] for key in found} and len(found) == 6


def test_metadata_from_before_the_release():
    path = real_data("milvus/server/sample_snapshot.json")
    expected, found = json.loads(path.read_text()), decoded("metadata", path)
    pointer = json.loads(expected["storagev2-manifest-list"][0]["manifest"])
    assert found["create_time"] == 462324677975474190
    assert found["descriptors"] == expected["manifest-list"]
    assert found["manifests"] == [[462416429317820786, 2, pointer["base_path"]]]
    assert [(int(f["fieldID"]), f["name"], f["data_type"]) for f in found["schema"]["fields"]] == [
        (f["fieldID"], f["name"], f["data_type"])
        for f in expected["collection"]["schema"]["fields"][:5]
    ]
