"""The diff, why and eval commands, against Python models."""

import json
import random

import numpy as np
import pytest

from support import encodings
from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    TEXT_KEY,
    VECTOR,
    bucket_with,
    error_of,
    records,
    rows,
    run,
)
from support.encodings import Field
from support.snapshots import PARTITION_ID, Bucket, at, pairs


def diff(*arguments, **options):
    done = run("diff", *arguments, "--format", "jsonl", **options)
    assert done.returncode == bool(done.stdout), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def cosine_distance(a, b):
    return pytest.approx(1 - np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-6)


class History:
    """Inserts, of keys that may be there already, deletes and compactions."""

    def __init__(self, folder, seed):
        self.noise, self.time = random.Random(seed), 0
        self.spell = (lambda key: f"k{key}") if seed % 2 else (lambda key: key - 50)
        self.bucket = Bucket(folder, [TEXT_KEY if seed % 2 else INT_KEY, TAG, VECTOR])
        self.segments = {}  # By base: the segment, and its live rows as (key, time, tag, vector).

    def write(self, stored):
        keys, times, tags, vectors = zip(*stored, strict=True)
        segment = self.bucket.add_segment(
            {"id": keys, "tag": tags, "vec": vectors}, times, row_group_size=7
        )
        if self.noise.random() < 0.7:
            self.bucket.add_key_stats(segment, {"5": encodings.key_stats(keys)})
        self.segments[segment.base] = segment, stored

    def step(self):
        noise, self.time = self.noise, self.time + 1
        keys = [self.spell(key) for key in noise.sample(range(150), noise.randint(1, 30))]
        action = (
            noise.choice(["insert", "insert", "delete", "compact"]) if self.segments else "insert"
        )
        if action == "insert":
            return self.write(
                [
                    (key, at(self.time), noise.choice("ab"), [1, noise.randint(0, 1), 2, 3])
                    for key in keys
                ]
            )
        chosen = noise.sample(sorted(self.segments), min(len(self.segments), 2))
        if action == "delete":
            segment, stored = self.segments[chosen[0]]
            self.bucket.add_deletes(segment, [(key, at(self.time)) for key in keys])
            stored[:] = [row for row in stored if row[0] not in keys]
        elif merged := [row for base in chosen for row in self.segments.pop(base)[1]]:
            self.write(noise.choice([sorted(merged), noise.sample(merged, len(merged))]))

    def snapshot(self):
        stored = sorted(row for _, live in self.segments.values() for row in live)
        return self.bucket.snapshot([segment for segment, _ in self.segments.values()]), {
            row[0]: row[2:] for row in stored
        }


@pytest.mark.parametrize("seed", range(8))
def test_random_histories(tmp_path, seed):
    history = History(tmp_path, seed)
    taken = [history.snapshot()]
    for _ in range(12):
        history.step()
        taken.append(history.snapshot())
    for (first, old), (second, new) in [
        *zip(taken, taken[1:], strict=False),
        (taken[-1], taken[4]),
        (taken[5], taken[0]),
    ]:
        expected = []
        for key in sorted(old.keys() | new.keys()):
            if key not in old or key not in new:
                expected.append({"change": "added" if key in new else "removed", "id": key})
            elif fields := [
                name
                for name, a, b in zip(("tag", "vec"), old[key], new[key], strict=True)
                if a != b
            ]:
                drift = (
                    {"drift": {"vec": cosine_distance(old[key][1], new[key][1])}}
                    if "vec" in fields
                    else {}
                )
                expected.append({"change": "changed", "id": key, "fields": fields} | drift)
        assert diff(first, second) == expected


@pytest.mark.parametrize("memory", ["4M", "1G"])
def test_many_rows_in_another_order(tmp_path, memory):
    noise, field = np.random.default_rng(1), Field(107, "vec", "FloatVector", params={"dim": 256})
    bucket, vectors = (
        Bucket(tmp_path, [INT_KEY, field]),
        noise.normal(size=(20_000, 256)).astype(np.float32),
    )
    old = [
        bucket.add_segment({"id": keys, "vec": vectors[keys]})
        for keys in np.split(noise.permutation(20_000), 4)
    ]
    vectors[::997, -1] += 1
    new = [
        bucket.add_segment({"id": keys, "vec": vectors[keys]})
        for keys in np.array_split(np.arange(20_000), 3)
    ]
    found = diff(bucket.snapshot(old), bucket.snapshot(new), "--memory", memory)
    assert [change["id"] for change in found] == list(range(0, 20_000, 997))


def test_shared_fragments_are_not_read(tmp_path, faults):
    bucket = bucket_with(tmp_path, range(100), range(100, 200), range(200, 300))
    untouched, deleted_from, _ = bucket.segments
    bucket.add_key_stats(untouched, {"5": encodings.key_stats(range(100))})
    old = bucket.snapshot()
    bucket.add_deletes(deleted_from, [(150, at(1))])
    new = bucket.snapshot([untouched, deleted_from, bucket.add_segment(rows(range(200, 301)))])
    found = diff(old, new, env=faults.env)
    assert found == [{"change": "removed", "id": 150}, {"change": "added", "id": 300}]
    read = str(faults.take_reads())
    assert [path.name in read for path in untouched.data_files + deleted_from.data_files] == [
        False
    ] * 3 + [True, False, False]


def test_what_counts_as_a_changed_value(tmp_path):
    fields = [
        INT_KEY,
        Field(101, "doc", "JSON", nullable=True),
        Field(102, "list", "Array", element="Int64"),
        Field(103, "real", "Double"),
        Field(104, "bits", "BinaryVector", params={"dim": 8}),
        Field(105, "terms", "SparseFloatVector"),
        Field(106, "half", "Float16Vector", nullable=True, params={"dim": 2}),
    ]
    base = {
        "doc": {"a": 1, "b": 2},
        "list": [1, 2],
        "real": float("nan"),
        "bits": [3],
        "terms": {1: 3, 5: 4},
        "half": [1, 0],
    }
    edits = [
        {},
        {"doc": {"b": 2, "a": 1}},
        {"doc": None},
        {"list": [1]},
        {"list": [1, 3], "real": 0},
        {"bits": [0]},
        {"terms": {5: 1, 9: 0}},
        {"half": [0, 1]},
        {"half": None},
    ]
    bucket = Bucket(tmp_path, fields)
    old, new = (
        bucket.snapshot(
            [
                bucket.add_segment(
                    {"id": range(9)}
                    | {name: [(base | edit)[name] for edit in chosen] for name in base}
                )
            ]
        )
        for chosen in ([{}] * 9, edits)
    )
    assert [(change["id"], change["fields"], change.get("drift")) for change in diff(old, new)] == [
        (2, ["doc"], None),
        (3, ["list"], None),
        (4, ["list", "real"], None),
        (5, ["bits"], {"bits": 0.25}),
        (6, ["terms"], {"terms": 0.2}),
        (7, ["half"], {"half": 1}),
        (8, ["half"], None),
    ]
    assert [change["id"] for change in diff(old, new, "--fields", "list")] == [3, 4]
    assert "did you mean list?" in error_of("diff", old, new, "--fields", "lsit")
    shown = run("diff", old, new, "--limit", 2, "--format", "csv")
    assert shown.stdout == "change,id,fields,drift,detail\nchanged,2,doc,,\nchanged,3,list,,\n"
    assert "0 added, 0 removed, 7 changed" in shown.stderr


def test_schema_changes(tmp_path):
    old = bucket_with(
        tmp_path / "old", [1, 2], fields=[*FIELDS, Field(108, "gone", "Bool", nullable=True)]
    ).snapshot()
    fields = [
        INT_KEY,
        Field(101, "tag", "VarChar", params={"max_length": 9}),
        Field(102, "vec", "FloatVector", params={"dim": 2}),
        Field(103, "n", "Int8"),
    ]
    bucket = Bucket(tmp_path / "new", fields)
    bucket.add_segment({"id": [1, 2], "tag": ["v1", "v2"], "vec": [[0, 0]] * 2, "n": [1, 2]})
    *schema, row = diff(old, bucket.snapshot())
    assert row == {"change": "changed", "id": 2, "fields": ["tag"]}
    assert [(change["change"], *change["fields"], change["detail"]) for change in schema] == [
        ("schema", "tag", "max_length is 64 in the old snapshot but 9 in the new one"),
        (
            "schema",
            "vec",
            "the dimension (dim) is 4 in the old snapshot but 2 in the new one; "
            "its values are not compared",
        ),
        ("schema", "gone", "dropped"),
        ("schema", "n", "added"),
    ]
    assert "cannot be matched" in error_of(
        "diff", old, Bucket(tmp_path / "text", [TEXT_KEY]).snapshot()
    )


def test_why_names_the_log_that_hid_each_row(tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    first = bucket.add_segment(rows([1, -7, -7]), [at(0), at(3000), at(1000)])
    own = bucket.add_deletes(first, [(-7, at(1000)), (-7, at(2000)), (1, at(9000))])
    early = bucket.snapshot()
    bucket.add_l0([(-7, at(3500))], partition=PARTITION_ID + 2)  # Out of its scope.
    (shared,) = bucket.add_l0([(-7, at(5000)), (-7, at(4000)), (99, at(8000))]).data_files
    bucket.add_segment(rows([-7, -7]), [at(7000), at(6000)])
    late = bucket.snapshot()
    found = records("why", -7, early, late)
    assert [
        (
            r["source"],
            r["row"],
            r["state"],
            r["visible"],
            r["inserted"][-3:],
            r["hidden_by"],
            r["hidden_at"],
        )
        for r in found
    ] == [
        (str(early), 2, "deleted", False, "21Z", str(own), "2026-09-21T14:13:22Z"),
        (str(early), 1, "live", True, "23Z", None, None),
        (str(late), 2, "deleted", False, "21Z", str(own), "2026-09-21T14:13:22Z"),
        (str(late), 1, "deleted", False, "23Z", str(shared), "2026-09-21T14:13:24Z"),
        (str(late), 1, "superseded", True, "26Z", None, None),
        (str(late), 0, "live", True, "27Z", None, None),
    ]
    assert [(r["state"], r["hidden_by"]) for r in records("why", 99, early, late)] == [
        ("absent", None),
        ("absent", str(shared)),
    ]
    assert "is an Int64" in error_of("why", "abc", late)


def test_why_explains_expiry(tmp_path):
    bucket = Bucket(tmp_path, [TEXT_KEY, Field(101, "until", "Timestamptz", nullable=True)])
    bucket.properties = {"collection.ttl.seconds": 10, "ttl_field": "until"}
    bucket.add_segment({"id": ["", "é\n"], "until": [None, 10**6]}, [at(0), at(10**6)])
    found = [records("why", key, bucket.snapshot())[0] for key in ("", "é\n")]
    assert [(r["id"], r["state"], r["hidden_by"], r["hidden_at"]) for r in found] == [
        ("", "expired", "collection.ttl.seconds", "2026-09-21T14:13:30Z"),
        ("é\n", "expired", "ttl_field", "1970-01-01T00:00:01Z"),
    ]


def test_eval(tmp_path):
    noise, field = np.random.default_rng(3), Field(107, "vec", "FloatVector", params={"dim": 32})
    bucket, basis = Bucket(tmp_path, [INT_KEY, field]), noise.normal(size=(8, 32))
    before = (noise.normal(size=(30_000, 8)) @ basis).astype(np.float32)
    after, queries = (
        (before + noise.normal(size=before.shape) * 0.2).astype(np.float32),
        noise.normal(size=(60, 8)) @ basis,
    )
    index = {
        "fieldID": "107",
        "index_params": pairs({"index_type": "AUTOINDEX", "metric_type": "L2"}),
    }
    old, new = (
        bucket.snapshot([bucket.add_segment({"id": range(30_000), "vec": v})], **more)
        for v, more in ((before, {}), (after, {"indexes": [index]}))
    )
    lines = [
        {"vec": query.tolist()} | ({"filter": "id % 2 == 0"} if number % 7 == 0 else {})
        for number, query in enumerate(queries)
    ]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def best(vectors, number):
        keys = np.arange(100, 30_000, 2 if number % 7 == 0 else 1)
        return keys[
            np.argsort(np.linalg.norm(vectors[keys] - queries[number], axis=1))[:5]
        ].tolist()

    moved = []
    for number in range(60):
        a, b = best(before, number), best(after, number)
        lost, gained = [key for key in a if key not in b], [key for key in b if key not in a]
        moved += [
            {"query": number, "overlap": (5 - len(lost)) / 5, "lost": lost, "gained": gained}
        ] * bool(lost)
    overlap = 1 - sum(len(query["lost"]) for query in moved) / 300
    options = [
        "--vectors",
        tmp_path / "q.jsonl",
        "--limit",
        5,
        "--filter",
        "id >= 100",
        "--metric",
        "L2",
    ]
    (report,) = records("eval", old, new, *options, "--min-overlap", overlap)
    assert (
        report["moved"] == sorted(moved, key=lambda query: query["overlap"])
        and 0.5 < overlap < 0.99
    )
    assert (report["queries"], report["k"], report["overlap"], report["old_recall"]) == (
        60,
        5,
        pytest.approx(overlap),
        1,
    )
    assert 0.9 < report["new_recall"] <= 1
    gate = run("eval", old, new, *options, "--min-overlap", overlap + 0.001)
    assert (
        gate.returncode == 1
        and "below --min-overlap" in gate.stderr
        and "new_recall" in gate.stdout
    )
    assert "from 0 to 1" in error_of("eval", old, new, *options, "--min-overlap", 90)


def test_buckets(remote, small, tmp_path):
    options = {"env": remote.env()}
    (tmp_path / "q.json").write_text("[1, 1, 0, -1]")
    assert diff(remote.source, small[1], **options) == []
    assert records("why", 12, remote.source, **options)[0]["state"] == "deleted"
    assert (
        records("eval", small[1], remote.source, "--vectors", tmp_path / "q.json", **options)[0][
            "overlap"
        ]
        == 1
    )
    assert records("export", remote.source, "-", **options) == records("query", small[1])
    assert (
        records("inspect", remote.source, **options)[0]["fields"]
        == records("inspect", small[1])[0]["fields"]
    )


def test_a_rewritten_row_that_a_shared_copy_outdates(tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    shared = bucket.add_segment(rows([1]), at(9))
    old, new = (bucket.snapshot([shared, bucket.add_segment(rows([1, 2], tag))]) for tag in "ab")
    assert diff(old, new) == [{"change": "changed", "id": 2, "fields": ["tag"]}]


def test_json_that_a_parser_would_round(tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "doc", "JSON")])
    old, new = (
        bucket.snapshot(
            [
                bucket.add_segment(
                    {"id": [0, 1, 2], "doc": [2**64 + n, [-(2**63) - 1 - n], {f"a\0{n}": 1}]}
                )
            ]
        )
        for n in (0, 1)
    )
    assert [change["id"] for change in diff(old, new)] == [0, 1, 2]


def test_settings_that_change_answers(tmp_path):
    bucket = bucket_with(tmp_path, [1])
    old = bucket.snapshot(
        indexes=[{"fieldID": "107", "index_params": pairs({"metric_type": "L2"})}]
    )
    bucket.properties["collection.ttl.seconds"] = 10**9
    new = bucket.snapshot(
        indexes=[{"fieldID": "107", "index_params": pairs({"metric_type": "IP"})}]
    )
    assert [change["detail"].split(" is ")[0] for change in diff(old, new)] == [
        "its metric",
        "collection.ttl.seconds",
    ]
    (tmp_path / "q.json").write_text("[1, 2, 3, 4]")
    gate = run(
        "eval",
        old,
        new,
        "--vectors",
        tmp_path / "q.json",
        "--filter",
        "id < 0",
        "--min-overlap",
        0.5,
    )
    assert gate.returncode == 1 and "nothing was compared" in gate.stderr
