"""Finding snapshots under a folder or prefix."""

from support.common import bucket_with, error_of, output, records, run
from support.remote import Remote
from support.snapshots import at


def two_collections(folder):
    docs = bucket_with(folder, range(10), range(5))
    docs.add_l0([(1, at(1))])
    later, earlier = docs.snapshot(created=at(86_400_000)), docs.snapshot(docs.segments[:1], at(0))
    return docs, [bucket_with(folder, [1], name="a", root="deep/er").snapshot(), earlier, later]


def test_a_folder(tmp_path):
    _, paths = two_collections(tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "stray.json").write_text("{}")
    found = records("list", tmp_path)
    assert [(s["collection"], s["stored_rows"], s["source"]) for s in found] == [
        ("a", 1, str(paths[0])),
        ("docs", 10, str(paths[1])),
        ("docs", 15, str(paths[2])),
    ]
    assert (found[1]["snapshot"], found[1]["created"]) == ("nightly", "2026-09-21T14:13:20Z")
    for folder in paths[1].parents[0], paths[1].parents[1], paths[1].parents[2]:
        assert records("list", folder) == found[1:]
    assert records("list", paths[0]) == found[:1]
    assert output("list", tmp_path, "--format", "csv").startswith("collection,snapshot,created,")


def test_a_damaged_snapshot_does_not_hide_the_others(tmp_path):
    _, paths = two_collections(tmp_path)
    paths[1].write_text("{")
    result = run("list", tmp_path, "--format", "jsonl")
    assert len(result.stdout.splitlines()) == 2
    assert f"not listed: snapshot {paths[1]}" in result.stderr


def test_nothing_there(tmp_path):
    assert "no snapshots/" in run("list", tmp_path).stderr
    assert "absent" in error_of("list", tmp_path / "absent")


def test_another_command_names_the_snapshots_in_a_folder(tmp_path):
    _, paths = two_collections(tmp_path)
    message = error_of("count", tmp_path)
    assert "holds 3 snapshots" in message
    assert all(str(path) in message for path in paths)


def test_a_bucket_with_a_paged_listing(minio, proxy, tmp_path):
    docs, paths = two_collections(tmp_path / "bucket")
    remote = Remote(minio, proxy, tmp_path / "cache", docs, paths[0], public=True)
    expected = [f"s3://{remote.bucket}/{remote.key_of(path)}" for path in paths]

    def listed(prefix, env):
        return [snapshot["source"] for snapshot in records("list", prefix, env=env)]

    assert listed(f"s3://{remote.bucket}", remote.env()) == expected
    assert listed(f"s3://{remote.bucket}/files/", remote.env()) == expected[1:]
    assert not any("insert_log" in request.target for request in proxy.take_requests())
    assert "holds 2 snapshots" in error_of(
        "inspect", f"s3://{remote.bucket}/files", env=remote.env()
    )

    def small_pages(request):
        request.head = request.head.replace("list-type=2", "list-type=2&max-keys=1")

    proxy.fault = small_pages
    assert listed(f"s3://{remote.bucket}", remote.env(keys=False)) == expected
    assert any("continuation-token" in request.target for request in proxy.requests)
