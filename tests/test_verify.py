"""The verify command."""

import json
import math

import pytest

from support import encodings
from support.common import FIELDS, INT_KEY, bucket_with, error_of, records, rows, run
from support.encodings import Field
from support.snapshots import Bucket, at


def problems(source, **options):
    done = run("verify", source, "--format", "jsonl", **options)
    assert done.returncode == 1, done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines()]
    return {item["file"]: item["message"] for item in found if item["severity"] == "problem"}


@pytest.fixture(params=[4, 6])
def whole(request, tmp_path):
    """A snapshot with each kind of file, and those files."""
    bucket = Bucket(tmp_path, FIELDS, format_version=request.param)
    first = bucket.add_segment(rows(range(300)), cuts=[[100], [], [150]])
    bucket.add_deletes(first, [(3, at(1))])
    bucket.add_key_stats(
        first, {"7": encodings.key_stats(range(100)), "8": encodings.key_stats(range(100, 300))}
    )
    second = bucket.add_segment(rows(range(300, 500)), cuts=[[50]], storage_version=2)
    bucket.add_deletes(second, [(303, at(1))], "json")
    bucket.add_l0([(5, at(1))], "delta")
    bucket.add_l0([(6, at(1))], "multi")
    for segment in bucket.segments:
        for version in range(1, segment.version):
            (tmp_path / segment.base / f"_metadata/manifest-{version}.avro").unlink()
    source = bucket.snapshot()
    return source, sorted(path for path in tmp_path.rglob("*") if path.is_file())


HARMS = {
    "removed": None,
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: bytes(byte ^ 0x5A for byte in content),
    "partly overwritten": lambda content: content[:4] + b"\xff" * 40 + content[44:],
}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_any_one_file_is_caught_and_named(whole, harm):
    source, files = whole
    assert records("verify", source) == [] and len(files) == 22
    for path in files:
        content = path.read_bytes()
        path.write_bytes(HARMS[harm](content)) if HARMS[harm] else path.unlink()
        if path == source and harm == "removed":
            assert str(path) in error_of("verify", source)
        else:
            assert list(problems(source)) == [str(path)]
        path.write_bytes(content)


def test_every_problem_is_reported(whole):
    source, files = whole
    victims = [path for path in files if path.suffix not in (".json", ".avro")]
    for number, path in enumerate(victims):
        path.unlink() if number % 2 else path.write_bytes(
            HARMS["partly overwritten"](path.read_bytes())
        )
    assert list(problems(source)) == sorted(map(str, victims))


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        (
            Field(101, "v", "FloatVector", params={"dim": 300}),
            [[0] * 300, [0] * 299 + [math.nan]],
            "non-finite vector (NaN or infinity) in row 1",
        ),
        (
            Field(101, "v", "Float16Vector", nullable=True, params={"dim": 2}),
            [None, [1, math.inf]],
            "non-finite",
        ),
        (
            Field(101, "v", "BFloat16Vector", params={"dim": 2}),
            [[-math.inf, 1], [1, math.nan]],
            "in row 0, and in 1 other",
        ),
        (Field(101, "v", "SparseFloatVector"), [{1: 1}, {2: math.nan}], "non-finite"),
        (Field(101, "v", "FloatVector", params={"dim": 2}), [[1, 2, 3], [4, 5, 6]], "dimension 2"),
        (
            Field(101, "v", "FloatVector", nullable=True, params={"dim": 2}),
            [[1, 2], [4]],
            "dimension, 2",
        ),
        (Field(101, "v", "JSON"), [{}, b'{"a":'], "invalid JSON in row 1"),
        (Field(101, "v", "Geometry"), [b"\1\2", b"\1\2"], "invalid WKB"),
        (Field(101, "v", "Double"), encodings.column(INT_KEY, [1, 2]), "type mismatch"),
    ],
)
def test_values_are_checked(tmp_path, field, values, message):
    bucket = Bucket(tmp_path, [INT_KEY, field])
    segment = bucket.add_segment({"id": [1, 2], "v": values})
    assert message in problems(bucket.snapshot())[str(segment.data_files[1])]


def test_pages_of_a_dropped_field_are_decoded_too(tmp_path):
    bucket = bucket_with(tmp_path, range(100))
    bucket.fields = FIELDS[:2]
    victim = bucket.segments[0].data_files[2]
    victim.write_bytes(HARMS["partly overwritten"](victim.read_bytes()))
    assert list(problems(bucket.snapshot())) == [str(victim)]


def test_totals_and_layout(tmp_path):
    bucket = bucket_with(tmp_path, range(10), range(10, 20), range(20, 30))
    miscounted, short, lacking = bucket.segments
    miscounted.descriptor["num_of_rows"] = short.descriptor["num_of_rows"] = 11
    for group in short.manifest["column_groups"]:
        group["files"][0]["end_index"] = 11
    del lacking.manifest["column_groups"][1]
    bucket.commit(short), bucket.commit(lacking)
    found = problems(bucket.snapshot())
    assert "11" in found.pop(str(tmp_path / miscounted.base / "_metadata/manifest-1.avro"))
    assert "field tag" in found.pop(str(tmp_path / lacking.base))
    assert found == dict.fromkeys(
        map(str, short.data_files), "the file has 10 rows, but its manifest needs 11"
    )


def test_a_bloom_filter_must_admit_its_keys(tmp_path):
    bucket = bucket_with(tmp_path, range(100))
    (path,) = bucket.add_key_stats(bucket.segments[0], {"5": encodings.key_stats(range(97))})
    assert "does not admit 3 " in problems(bucket.snapshot())[str(path)]


def test_files_that_mtable_never_reads_must_be_there(tmp_path):
    bucket = bucket_with(tmp_path, range(10))
    (segment,) = bucket.segments
    segment.descriptor["index_files"] = [{"index_file_paths": ["files/index_files/1/HNSW"]}]
    segment.manifest["stats"]["bm25.107"] = {"paths": ["bm25.107/3"], "metadata": {}}
    segment.manifest["indexes"] = [{"path": "9", "index_file_keys": ["IVF"]}]
    bucket.commit(segment)
    keys = [
        "files/index_files/1/HNSW",
        f"{segment.base}/_index/9/IVF",
        f"{segment.base}/_stats/bm25.107/3",
    ]
    assert list(problems(bucket.snapshot())) == [str(tmp_path / key) for key in keys]
    for key in keys:
        bucket.put(key, b"")
    assert len(problems(bucket.snapshot())) == 3
    for key in keys:
        bucket.put(key, b"anything")
    assert records("verify", bucket.snapshot()) == []


def test_duplicate_live_keys_are_a_warning(tmp_path):
    bucket = bucket_with(tmp_path, [9, 5, 9, 2], [5, 2, 7])
    bucket.add_deletes(bucket.segments[0], [(2, at(1))])
    (warning,) = records("verify", bucket.snapshot())
    assert warning["severity"] == "warning" and "keys: 2, such as 5" in warning["message"]


def test_a_bucket_is_read_past_the_cache(remote, minio, small):
    assert remote.count("--filter", 'tag == "v1"') == 18
    before = sorted(remote.cache.rglob("*"))
    assert records("verify", remote.source, env=remote.env()) == []
    assert before and sorted(remote.cache.rglob("*")) == before
    victim = small[0].segments[0].data_files[1]
    victim.write_bytes(HARMS["partly overwritten"](victim.read_bytes()))
    minio.upload(small[0].folder, remote.bucket)
    (named,) = problems(remote.source, env=remote.env())
    assert named.endswith(remote.key_of(victim))
    assert (
        "signature"
        in error_of("verify", remote.source, env=remote.env(AWS_SECRET_ACCESS_KEY="wrong")).lower()
    )


def test_a_storage_v2_file_with_other_rows(tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    first, second = (bucket.add_segment(rows(keys), storage_version=2) for keys in ([1], [2, 3]))
    first.data_files[2].write_bytes(second.data_files[2].read_bytes())
    assert list(problems(bucket.snapshot())) == [str(first.data_files[2])]
    assert "has 2 rows" in error_of("query", bucket.snapshot())


def test_metadata_that_makes_no_sense(small):
    small[1].write_text(small[1].read_text().replace('"dim"', '"dam"'))
    assert "needs a dim" in problems(small[1])[str(small[1])]
    assert "snapshot" in error_of("verify", small[0].folder)
