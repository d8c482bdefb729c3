"""Bloom filters and key ranges, which let a look-up skip segments."""

import base64
import json
import random

import pytest

from support import encodings
from support.common import FIELDS, bucket_with, decoded
from support.paths import real_data
from support.server import open_collection


def admitted(path, keys):
    kind = "VarChar" if isinstance(keys[0], str) else "Int64"
    return [keys[index] for index in decoded("key-stats", path, kind, keys)]


def blocked_filter_admits(bloom, key):
    bits = b"".join(map(base64.urlsafe_b64decode, bloom["b"]))
    return all(
        bits[i // 8] >> i % 8 & 1 for i in encodings.blocked_bits(key, len(bloom["b"]), bloom["k"])
    )


def test_a_servers_filter(tmp_path):
    path = real_data("milvus/server/v3-bloom-filter-469093182140267755.json")
    keys = list(range(-20_000, 20_000))
    assert admitted(path, keys) == list(range(3000))
    # Without the range, the bits alone decide; the obsolete "min" and "max" never do.
    stats = json.loads(path.read_text())
    del stats["minPk"], stats["maxPk"]
    (tmp_path / "bits").write_text(json.dumps(stats))
    expected = [key for key in keys if blocked_filter_admits(stats["bf"], key)]
    assert admitted(tmp_path / "bits", keys) == expected and 3000 <= len(expected) < 3200


@pytest.mark.parametrize(
    ("sample", "pattern", "present", "absent"),
    [
        ("struct-array-306", "*", [1, 2, 3, 4], [0, 5]),
        ("all-types", "1", list(range(200)), [-1, 200]),
        ("varchar-evolved", "*", ["", "😀", "doc-007", "doc-095"], ["absent", "doc-0070"]),
        ("many-rows", "*", [0, 3, 59_997], [1, 2, 4]),
    ],
)
def test_the_sample_snapshots_filters(sample, pattern, present, absent):
    (path,) = real_data(f"milvus/snapshots/{sample}").glob(f"**/bloom_filter.100/{pattern}")
    assert admitted(path, present + absent) == present


@pytest.mark.parametrize("kind", ["blocked", "basic"])
@pytest.mark.parametrize("strings", [False, True], ids=["Int64", "VarChar"])
def test_compound_filters_agree_with_python(tmp_path, kind, strings):
    noise = random.Random(3)
    keys = [
        noise.randbytes(noise.randint(1, 24)).hex()[noise.randrange(2) :]
        if strings
        else noise.getrandbits(64) - 2**63
        for _ in range(3000)
    ]
    parts = [keys[:100], keys[100:200]]
    filters = [encodings.key_stats(part, kind, probes=3) for part in parts]
    (tmp_path / "1").write_text(json.dumps(filters))

    def bits(key):
        return (
            encodings.blocked_bits(key, 5, 3)
            if kind == "blocked"
            else encodings.basic_bits(key, 2555, 3)
        )

    sets = [{bit for key in part for bit in bits(key)} for part in parts]
    expected = [
        key
        for key in keys
        if any(
            min(p) <= key <= max(p) and s.issuperset(bits(key))
            for p, s in zip(parts, sets, strict=True)
        )
    ]
    assert admitted(tmp_path / "1", keys) == expected and 200 < len(expected) < 400


def segments_read(faults, bucket):
    files = {path for path, _, _ in faults.take_chunks_read()}
    return [i for i, segment in enumerate(bucket.segments) if files & set(segment.data_files)]


def test_look_ups_skip_segments(serve, faults, tmp_path, virtual):
    # Interleaved keys, so that only the bits can tell the segments apart.
    key_lists = [list(range(i, 400, 4)) for i in range(4)]
    bucket = bucket_with(tmp_path, *key_lists)
    first, second, third, _ = bucket.segments
    bucket.add_key_stats(first, {"7": encodings.key_stats(key_lists[0])})
    halves = [encodings.key_stats(half, "basic") for half in (key_lists[1][:50], key_lists[1][50:])]
    bucket.add_key_stats(second, {"7": halves[0], "8": halves[1]})
    bucket.add_key_stats(third, {"7": "unread", "1": [encodings.key_stats(key_lists[2])]})
    # So little memory that the tag is read from the source wherever the filter runs.
    client = serve("--memory", 80 if virtual else 6500, env=faults.env).client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS, virtual)
    key_name = "__virtual_pk__" if virtual else "id"
    for index in range(4):
        (row,) = client.query("docs", f"id == {200 + index}", output_fields=["id"])
        faults.take_reads()
        assert (
            len(client.query("docs", f'{key_name} == {row[key_name]} and tag != ""', ["id"])) == 1
        )
        # The last segment has no statistics, so a real key may always be there.
        assert segments_read(faults, bucket) == ([index] if virtual else sorted({index, 3}))


@pytest.mark.parametrize(
    "damage", ["missing", "cut", "no bits", "wrong range", "unknown type", "empty"]
)
def test_damaged_statistics_mean_maybe(client, name, tmp_path, damage):
    bucket = bucket_with(tmp_path, range(50))
    stats = encodings.key_stats(range(50))
    no_bits = {"k": 8, "b": [base64.urlsafe_b64encode(bytes(64)).decode()]}
    changes = {
        "no bits": {"bf": no_bits},
        "wrong range": {"maxPk": 9},
        "unknown type": {"bfType": 9},
    }
    content = [] if damage == "empty" else stats | changes.get(damage, {})
    (path,) = bucket.add_key_stats(bucket.segments[0], {"1": content})
    if damage == "missing":
        path.unlink()
    if damage == "cut":
        path.write_text(path.read_text()[:99])
    open_collection(client, name, bucket.snapshot(), FIELDS)
    assert [row["id"] for row in client.get(name, [17, 49, 50])] == [17, 49]
