"""Every version of a snapshot's files, and every place that a snapshot may have been put."""

import json
import re
import shutil

import pytest

from support import encodings
from support.common import FIELDS, bucket_with, error_of, keys_in, records, rows
from support.snapshots import Bucket, at


def edit(source, change):
    metadata = json.loads(source.read_text())
    source.write_text(json.dumps(change(metadata) or metadata))
    return source


def with_deletes(folder, **options):
    """Its live keys are 1 and 4."""
    bucket = bucket_with(folder, [1, 2, 3], [4, 5], **options)
    bucket.add_deletes(bucket.segments[0], [(2, at(1))])
    bucket.add_deletes(bucket.segments[0], [(3, at(1))], "json")
    bucket.add_l0([(5, at(1))])
    return bucket


@pytest.mark.parametrize("version", range(8))
def test_descriptor_versions(tmp_path, version):
    bucket = with_deletes(tmp_path, format_version=version)
    for segment in bucket.segments:
        stats = [{"field_id": 103, "stats": {"files": ["a", "b"], "build_id": 2**60}}]
        index = {"index_params": [{"key": "M", "value": "8"}], "index_store_path_version": 1}
        segment.descriptor |= {
            "manifest_has_index": True,
            "binlog_files": [{"child_fields": [100, 1], "format": "parquet", "binlogs": [{}]}],
            "index_files": [index, index],
            "text_index_files": stats,
            "json_key_index_files": stats,
        }
    assert keys_in(bucket.snapshot()) == [1, 4]


@pytest.mark.parametrize(
    ("revision", "container"),
    [(1, False), (2, False), (3, False), (3, True), (4, True), (5, True), (6, True)],
)
def test_manifest_revisions(tmp_path, revision, container):
    bucket = with_deletes(tmp_path, manifest_revision=revision)
    segment = bucket.segments[0]
    segment.manifest["indexes"] = [{"column_name": "107", "index_type": "HNSW", "path": "gone"}]
    bucket.add_key_stats(segment, {"7": encodings.key_stats([1, 2, 3])})
    bucket.commit(segment, container)
    assert keys_in(bucket.snapshot()) == [1, 4]


@pytest.mark.parametrize("form", ["json", "comma", "multi"])
def test_a_binlog_may_hold_several_events(tmp_path, form):
    bucket = bucket_with(tmp_path, range(8))
    bucket.add_l0([(key, at(1)) for key in range(1, 7)], form, events=3)
    assert keys_in(bucket.snapshot()) == [0, 7]


@pytest.mark.parametrize("spelling", ["camel", "hyphens"])
def test_other_spellings_of_the_metadata(tmp_path, spelling):
    types = {"Int64": 5, "VarChar": 21, "FloatVector": 101}

    def respell(value, key=""):
        if isinstance(value, dict):
            camel = {k: re.sub("_(.)", lambda m: m[1].upper(), k) for k in value if k != "_default"}
            names = camel if spelling == "camel" else {k: k.replace("_", "-") for k in camel}
            return {names.get(k, k): respell(v, k) for k, v in value.items()}
        if isinstance(value, list):
            return [respell(item, key) for item in value]
        if key == "data_type":
            return types[value]
        return int(value) if key in ("fieldID", "segment_id", "segment_ids", "create_ts") else value

    source = edit(with_deletes(tmp_path).snapshot(something_new={"a": [1]}), respell)
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes() + b"\r\n")
    assert keys_in(source) == [1, 4]


def test_segments_without_rows_are_skipped(tmp_path):
    bucket = bucket_with(tmp_path, [1], [2], [3])
    for segment in bucket.segments[1:]:
        segment.descriptor["num_of_rows"] = 0
        segment.version = 0
    bucket.segments[2].manifest = None
    bucket.add_l0([(1, at(1))]).descriptor["deltalog_files"] = []
    assert keys_in(bucket.snapshot()) == [1]


@pytest.mark.parametrize("root", ["files", "a/snapshots/b", "exports/2026-01-01"])
@pytest.mark.parametrize("destination", ["copy", "deep/files/files", "day=1/é x"])
def test_a_copied_snapshot_reads_its_own_files(tmp_path, root, destination):
    source = with_deletes(tmp_path / "old", root=root).snapshot()
    shutil.move(tmp_path / "old" / root, tmp_path / "moving")
    (tmp_path / destination).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(tmp_path / "moving", tmp_path / destination)
    assert keys_in(tmp_path / destination / source.relative_to(tmp_path / "old" / root)) == [1, 4]


def test_local_storage_records_absolute_paths(tmp_path):
    bucket = with_deletes(tmp_path, root=str(tmp_path / "var/data"))
    # Some builds recorded a base that is relative to the data directory.
    early = bucket.segments[1]
    moved = "files/" + early.base.removeprefix(f"{bucket.root}/")
    shutil.move(early.base, f"{bucket.root}/{moved}")
    early.base = moved
    source = bucket.snapshot()
    assert keys_in(source) == [1, 4]
    shutil.copytree(tmp_path / "var/data", tmp_path / "copy")
    for path in bucket.segments[0].data_files:
        path.write_bytes(b"the copy must not read this")
    assert keys_in(tmp_path / "copy" / source.relative_to(tmp_path / "var/data")) == [1, 4]


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "s3://bucket/",
        "gs://b/",
        "s3://s3.us-west-2.amazonaws.com/bucket/",
        "minio://host:9000/bucket/",
    ],
)
def test_an_exported_bundle(tmp_path, prefix):
    bucket = with_deletes(tmp_path, root="export/files")
    bucket.root = "export"  # The data lies under export/files, the snapshot directly in export.
    for segment in bucket.segments:
        segment.base = prefix + segment.base
    source = bucket.snapshot(layout="SnapshotLayoutSelfContained")
    edit(source, lambda m: m.update(manifest_list=[prefix + key for key in m["manifest_list"]]))
    shutil.move(tmp_path / "export", tmp_path / "downloaded")
    assert keys_in(tmp_path / "downloaded" / source.relative_to(tmp_path / "export")) == [1, 4]


def test_metadata_beside_the_root_or_behind_a_link(tmp_path):
    source = with_deletes(tmp_path / "bucket").snapshot()
    assert keys_in(shutil.copy(source, tmp_path / "bucket/snapshot.json")) == [1, 4]
    (tmp_path / "latest.json").symlink_to(source)
    assert keys_in(tmp_path / "latest.json") == [1, 4]
    assert keys_in(f"file://{source}") == [1, 4]
    for folder, path in [
        (source.parent, source.name),
        (source.parents[1] / "manifests", f"../metadata/{source.name}"),
    ]:
        assert len(records("query", path, cwd=folder)) == 2


@pytest.mark.parametrize(
    "path", ["../../../../../../outside/x", "{tmp}/outside/x", "s3://b/other/x"]
)
def test_a_path_outside_the_root_is_refused(tmp_path, path):
    bucket = Bucket(tmp_path, FIELDS)
    segment = bucket.add_segment(rows([1]))
    bucket.put("outside/x", segment.data_files[1].read_bytes())
    segment.manifest["column_groups"][1]["files"][0]["path"] = path.format(tmp=tmp_path)
    bucket.commit(segment)
    assert "outside the snapshot's root" in error_of(
        "count", bucket.snapshot(), "--allow", tmp_path
    )
