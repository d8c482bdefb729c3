"""What only a mirror has: partitions, dynamic keys, structs, and following."""

import random

import numpy as np
import pyarrow as pa
import pytest
from pymilvus import AnnSearchRequest, RRFRanker

from support.common import (
    FIELDS,
    INT_KEY,
    VECTOR,
    bucket_with,
    contents,
    count,
    error_of,
    records,
    refused,
    rows,
    run,
)
from support.encodings import Field
from support.paths import MTABLE
from support.processes import wait_until
from support.server import Server, refresh, try_refresh
from support.snapshots import PARTITION_ID, Bucket, at, pairs

META = Field(120, "$meta", "JSON", extra={"is_dynamic": True})
LABEL = Field(
    110,
    "parts[label]",
    "Array",
    nullable=True,
    element="VarChar",
    params={"max_length": 9, "max_capacity": 4},
)
POINT = Field(
    111,
    "parts[point]",
    "ArrayOfVector",
    nullable=True,
    element="FloatVector",
    params={"dim": 2, "max_capacity": 4},
)


def index_on(field, **params):
    return {"fieldID": str(field.id), "index_name": field.name, "index_params": pairs(params)}


def garble(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 40 + content[44:])
    return content


def test_partitions(tmp_path):
    bucket, noise = (
        Bucket(tmp_path, [INT_KEY, Field(107, "vec", "FloatVector", params={"dim": 16})]),
        np.random.default_rng(1),
    )
    bucket.partitions |= {
        "north": PARTITION_ID + 1,
        "south": PARTITION_ID + 2,
        "empty": PARTITION_ID + 3,
    }
    vectors = noise.normal(size=(24_000, 16)).astype(np.float32)
    for keys, number, storage in zip(
        np.split(np.arange(24_000), 4), (0, 1, 2, 1), (3, 2, 3, 3), strict=True
    ):
        bucket.add_segment(
            {"id": keys, "vec": vectors[keys]},
            partition=PARTITION_ID + number,
            storage_version=storage,
        )
    bucket.add_l0([(6000, at(1)), (12_000, at(1))], partition=PARTITION_ID + 1)
    source = bucket.snapshot(
        indexes=[index_on(bucket.fields[1], index_type="HNSW", metric_type="L2")]
    )
    north = [*range(6001, 12_000), *range(18_000, 24_000)]
    with Server(MTABLE, source) as server:
        client = server.client()
        wait_until(lambda: client.describe_index("docs", "vec")["state"] == "Finished")
        assert client.describe_index("docs", "vec")["index_type"] == "HNSW"
        assert client.list_partitions("docs") == list(bucket.partitions)
        assert client.has_partition("docs", "empty") and not client.has_partition("docs", "west")
        assert client.get_partition_stats("docs", "north") == {"row_count": 12_000}
        client.load_partitions("docs", ["north"])
        for names, expected in (
            (["north"], len(north)),
            (["empty"], 0),
            (["_default", "south"], 12_000),
        ):
            assert (
                client.query("docs", "", ["count(*)"], partition_names=names)[0]["count(*)"]
                == expected
            )
        assert [
            row["id"]
            for row in client.get("docs", [5, 6000, 6001, 12_000], partition_names=["north"])
        ] == [6001]
        nearest = sorted(north, key=lambda key: np.linalg.norm(vectors[key] - vectors[5]))[:5]
        options = {"limit": 5, "partition_names": ["north"]}
        request = AnnSearchRequest(vectors[5:6], "vec", {"ef": 2000}, 5)
        for hits in (
            client.search("docs", vectors[5:6], search_params={"ef": 2000}, **options)[0],
            client.hybrid_search("docs", [request], RRFRanker(), **options)[0],
            client.search_iterator("docs", vectors[5:6], 5, **options).next(),
        ):
            assert [hit["id"] for hit in hits] == nearest
        assert {
            hit["id"]
            for hit in client.search("docs", vectors[5:6], limit=100, partition_names=["north"])[0]
        } <= set(north)
        with refused(1100, "partition name west not found"):
            client.query("docs", "id > 0", partition_names=["west"])
    (report,) = records("inspect", source)
    assert [list(row.values()) for row in report["partitions"]] == [
        ["_default", 1, 6000, 0, 6000],
        ["north", 2, 12_000, 1, 11_999],
        ["south", 1, 6000, 0, 6000],
        ["empty", 0, 0, 0, 0],
    ]
    assert "not all StorageV3" in report["pymilvus"]


def test_dynamic_keys(tmp_path):
    bucket = Bucket(tmp_path, [*FIELDS, META])
    bucket.more_schema["enable_dynamic_field"] = True
    metas = [{"colour": "red", "a b": [1, {"x": 2**63 - 1}], "more": 1}, {"colour": None}, {}]
    bucket.add_segment(rows(range(3)) | {"$meta": metas})
    source = bucket.snapshot()
    with Server(MTABLE, source) as server:
        client = server.client()
        asked = ["colour", '$meta["a b"]', "absent"]
        expected = [{"colour": "red", "a b": metas[0]["a b"]}, {"colour": None}, {}]
        found = client.query("docs", "id >= 0", asked)
        assert [found[key] for key in range(3)] == [{"id": key} | expected[key] for key in range(3)]
        (hits,) = client.search(
            "docs", [[0, 1, 0, -1]], output_fields=asked, search_params={"metric_type": "L2"}
        )
        assert [hit["entity"] for hit in hits] == expected
        assert client.query("docs", "more == 1", ["colour", "$meta"])[0] == {"id": 0} | metas[0]
        with refused(1100, "not exist"):
            client.query("docs", "id > 0", ["tag[0]"])
    assert records("query", source, "--fields", "more") == [
        {"id": 0, "more": 1},
        {"id": 1, "more": None},
        {"id": 2, "more": None},
    ]
    assert "did you mean tag?" in run("query", source, "--fields", "tga").stderr
    assert "did you mean tag?" in run("count", source, "--filter", 'tags == "vecs"').stderr


def points(lists):
    return pa.array(
        [item and [np.float32(point).tobytes() for point in item] for item in lists],
        pa.list_(pa.binary(8)),
    )


@pytest.mark.parametrize("memory", ["1G", "60K"])
def test_struct_arrays(tmp_path, memory):
    noise, bucket = random.Random(2), Bucket(tmp_path, [INT_KEY, VECTOR, LABEL, POINT])
    parts = [
        noise.choice(
            [None, [{"label": f"l{key}", "point": [key, i]} for i in range(noise.randint(0, 4))]]
        )
        for key in range(900)
    ]
    for keys in np.split(np.arange(900), 3):
        columns = rows(keys.tolist()) | {
            LABEL.name: [parts[key] and [part["label"] for part in parts[key]] for key in keys]
        }
        if keys[0]:
            columns[POINT.name] = points(
                [parts[key] and [part["point"] for part in parts[key]] for key in keys]
            )
        bucket.add_segment(columns, row_group_size=70)
    for part in (part for row in parts[:300] for part in row or []):
        part["point"] = None  # That member came later.
    source = bucket.snapshot()
    assert [row["parts"] for row in records("query", source, "--memory", memory)] == parts
    assert run("verify", source).returncode == 0
    with Server(MTABLE, source, "--memory", memory) as server:
        client = server.client()
        found = client.query("docs", "id >= 0", ["parts[point]", "vec", "parts[label]"])
        assert [found[key]["parts"] for key in range(900)] == parts
        (hits,) = client.search("docs", [[500, 1, 0, -1]], limit=30, output_fields=["parts[label]"])
        assert len(hits) == 30
        for hit in hits:
            assert hit["entity"]["parts"] == (
                parts[hit["id"]] and [{"label": part["label"]} for part in parts[hit["id"]]]
            )
        with refused(1100, "struct array parts"):
            client.search("docs", [[1, 2]], anns_field="parts[point]")
        with refused(1100, "struct array parts"):
            client.query("docs", "parts == 1")


def test_members_that_disagree_are_damage(tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, LABEL, POINT])
    bucket.add_segment(
        {
            "id": [1, 2],
            LABEL.name: [["a"], ["b", "c"]],
            POINT.name: points([[[1, 2], [3, 4]], [[5, 6]]]),
        }
    )
    assert "different lengths" in error_of("query", bucket.snapshot())
    assert "different lengths" in run("verify", bucket.snapshot()).stdout


def test_a_damaged_field_spares_the_others_but_replaces_no_sound_version(tmp_path):
    bucket = bucket_with(tmp_path, range(100), range(100, 200))
    sound, damaged = bucket.snapshot(bucket.segments[:1]), bucket.snapshot()
    garble(bucket.segments[1].data_files[2])
    with Server(MTABLE, f"sound={sound}", f"damaged={damaged}") as server:
        client = server.client()
        assert len(contents(client, "damaged")) == 200
        with refused(1009, "field vec", bucket.segments[1].data_files[2].name):
            client.query("damaged", "id == 150", ["vec"])
        assert "field vec" in try_refresh(client, "sound", damaged).reason
        assert count(client, "sound") == 100


def test_a_refresh_takes_the_new_schema_and_partitions(tmp_path):
    bucket = bucket_with(tmp_path, range(5))
    with Server(MTABLE, bucket.snapshot()) as server:
        bucket.fields = [INT_KEY, VECTOR, Field(109, "n", "Int32", nullable=True)]
        bucket.partitions["new"] = PARTITION_ID + 1
        bucket.add_segment(rows([9]) | {"n": [3]}, partition=PARTITION_ID + 1)
        client = server.client()
        refresh(client, "docs", bucket.snapshot())
        assert contents(client, "docs", ["id", "n"])[-2:] == [(4, None), (9, 3)]
        assert [row["id"] for row in client.query("docs", "id > 0", partition_names=["new"])] == [9]
        with refused(1100, "field tag not exist"):
            client.query("docs", "id > 0", ["tag"])


def follow(prefix, *more, **options):
    return Server(MTABLE, "--follow", prefix, "--follow-interval", 0.01, *more, **options)


@pytest.mark.parametrize("harm", ["garbled", "missing"])
@pytest.mark.parametrize("prefix", ["", "files/snapshots"])
def test_following_keeps_the_last_good_snapshot(tmp_path, harm, prefix):
    bucket = bucket_with(tmp_path, range(100))
    bucket.snapshot(created=at(100))
    with follow(tmp_path / prefix) as server:
        client = server.client()
        assert count(client, "docs") == 100
        bucket.add_segment(rows(range(100, 200)))
        bucket.snapshot(created=at(2000))  # As text, this time sorts after the next.
        wait_until(lambda: count(client, "docs") == 200)

        victim = bucket.add_segment(rows(range(200, 300))).data_files[2]
        content = garble(victim)
        if harm == "missing":
            victim.unlink()
        bucket.snapshot(bucket.segments[:1], created=at(1000))
        bucket.snapshot(created=at(2500))
        wait_until(lambda: "does not take" in server.log())
        assert victim.name in server.log() and count(client, "docs") == 200
        with follow(tmp_path / prefix) as later:
            assert count(later.client(), "docs") == 200
        assert server.log().count("does not take") == 1
        victim.write_bytes(content)
        wait_until(lambda: count(client, "docs") == 300)


def test_following_finds_new_collections_unless_sources_are_named(tmp_path):
    docs, other = Bucket(tmp_path / "a", FIELDS), Bucket(tmp_path / "b", FIELDS, name="other")
    with follow(tmp_path) as everything:
        client = everything.client()
        assert client.list_collections() == []
        docs.add_segment(rows([1]))
        with follow(tmp_path, f"mine={docs.snapshot()}") as named:
            other.snapshot()
            docs.add_segment(rows([2]))
            docs.snapshot()
            picky = named.client()
            wait_until(lambda: count(picky, "mine") == 2)
            wait_until(lambda: everything.log().count("collection other now serves"))
            wait_until(lambda: count(client, "docs") == 2)
            assert picky.list_collections() == ["mine"]


def test_following_a_bucket(remote, minio, small):
    with follow(f"s3://{remote.bucket}", env=remote.env()) as server:
        client = server.client()
        assert count(client, "docs") == 18
        small[0].add_segment(rows([77]))
        small[0].snapshot()
        minio.upload(small[0].folder, remote.bucket)
        wait_until(lambda: count(client, "docs") == 19)


def test_a_field_that_cannot_be_read_is_taken_only_in_place_of_another(tmp_path):
    def add_unreadable(bucket):
        segment = bucket.add_segment(rows([len(bucket.segments)]))
        segment.manifest["column_groups"][2]["format"] = "vortex"
        bucket.commit(segment)
        return bucket.snapshot()

    whole, partial = (
        bucket_with(tmp_path / "a", [0]),
        Bucket(tmp_path / "b", FIELDS, name="partial"),
    )
    with follow(tmp_path, whole.snapshot(), add_unreadable(partial)) as server:
        client, worse = server.client(), add_unreadable(whole)
        add_unreadable(partial)
        wait_until(lambda: count(client, "partial") == 2 and "docs does not take" in server.log())
        assert "vortex" in try_refresh(client, "docs", worse).reason
        assert count(client, "docs") == 1
