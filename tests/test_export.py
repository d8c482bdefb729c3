"""The export command, read back by other tools."""

import csv
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import duck
from support.common import FIELDS, INT_KEY, bucket_with, error_of, output, records, rows, run
from support.encodings import Field
from support.every_type import snapshot_of_every_type
from support.paths import MTABLE
from support.processes import wait_until
from support.snapshots import Bucket, at


@pytest.mark.parametrize("nullable", [False, True])
def test_other_tools_read_every_type(tmp_path, nullable):
    source, expected = snapshot_of_every_type(tmp_path, nullable)
    out = tmp_path / "out.parquet"
    output("export", source, out)
    peer = duck.connect()
    assert pq.read_table(out).to_pylist() == expected
    assert polars.read_parquet(out).to_dicts() == expected
    assert pa.table(peer.read_parquet(str(out))).to_pylist() == expected
    assert pq.read_schema(out).field("Int8").type == pa.int8()
    output("export", source, tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().split("\n")[:-1]
    assert sorted(lines) == sorted(output("query", source, "--format", "jsonl").split("\n")[:-1])


@pytest.mark.parametrize("expression", ["", "id % 1000 == 3", "id > 8000 and id < 9000"])
def test_many_pieces_keep_their_order(tmp_path, expression):
    field, noise = Field(107, "vec", "FloatVector", params={"dim": 300}), np.random.default_rng(5)
    bucket, vectors, keys = (
        Bucket(tmp_path, [INT_KEY, field]),
        noise.random((20_000, 300), np.float32),
        noise.integers(0, 15_000, 20_000),
    )
    for part in np.split(np.arange(20_000), [3, 70, 9000]):
        bucket.add_segment({"id": keys[part], "vec": vectors[part]})
    bucket.add_l0([(key, at(1)) for key in range(0, 15_000, 10)])
    output(
        "export",
        bucket.snapshot(),
        tmp_path / "out.parquet",
        "--filter",
        expression,
        "--memory",
        "32M",
        "--threads",
        4,
    )
    kept = [
        row for row, key in enumerate(keys) if key % 10 and eval(expression or "True", {"id": key})
    ]
    table = pq.read_table(tmp_path / "out.parquet")
    assert np.array_equal(table["id"], keys[kept])
    assert np.array_equal(table["vec"].combine_chunks().flatten(), vectors[kept].ravel())


def test_csv_cells_stay_text(tmp_path):
    tags = ["=1+1", " @x", "-2", 'a,"b"\r\nc', "", "\x1b[31m"]
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(range(-6, 0)) | {"tag": tags})
    output("export", bucket.snapshot(), tmp_path / "out.CSV", "--fields", "tag")
    with (tmp_path / "out.CSV").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "tag"],
            *([str(row - 6), "'" * (row < 3) + tag] for row, tag in enumerate(tags)),
        ]


@pytest.fixture
def old_export(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/rows.parquet").write_text("old")
    (tmp_path / "out/rows.parquet").chmod(0o600)
    return tmp_path / "out/rows.parquet"


def is_untouched(old_export):
    return list(old_export.parent.iterdir()) == [old_export] and old_export.read_text() == "old"


def test_a_failure_leaves_the_old_file(small, old_export):
    bucket, source = small
    assert "File too large" in error_of(
        "export",
        source,
        old_export,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)),
    )
    assert is_untouched(old_export)
    victim = bucket.segments[1].data_files[2]
    victim.write_bytes(b"PAR1" + bytes(40) + victim.read_bytes()[44:])
    assert victim.name in error_of("export", source, old_export)
    assert is_untouched(old_export)
    (old_export.parent / "link.pq").symlink_to(old_export)
    output("export", source, old_export.parent / "link.pq", "--fields", "tag")
    assert (
        pq.read_metadata(old_export).num_rows == 18 and old_export.stat().st_mode & 0o777 == 0o600
    )


def test_ctrl_c_leaves_the_old_file(remote, old_export):
    remote.proxy.delay = 0.3
    with subprocess.Popen(
        [MTABLE, "export", remote.source, old_export],
        env=remote.env(),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(os.listdir(old_export.parent)) == 2)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)
    assert is_untouched(old_export)


def test_mistakes(small, tmp_path):
    bucket, source = small
    for out, message in {
        tmp_path / "rows.txt": "must end in",
        tmp_path / "nowhere/rows.csv": "No such file",
        "s3://bucket/rows.csv": "local file",
    }.items():
        assert message in error_of("export", source, out)
    for path in filter(Path.is_file, bucket.folder.rglob("*")):
        assert "snapshot's own files" in error_of("export", source, path, "--format", "csv")
    assert run("verify", source).returncode == 0


@pytest.mark.parametrize("keys", [[], [1, 2]], ids=["no segment", "all deleted"])
def test_every_command_takes_a_snapshot_without_rows(tmp_path, keys):
    bucket = bucket_with(tmp_path, *[keys] * bool(keys))
    bucket.add_l0([(1, at(1)), (2, at(1))])
    source = bucket.snapshot()
    (tmp_path / "q.json").write_text("[1, 2, 3, 4]")
    for name in ("out.parquet", "out.csv", "out.jsonl"):
        output("export", source, tmp_path / name)
    assert (
        pq.read_table(tmp_path / "out.parquet").shape
        == polars.read_parquet(tmp_path / "out.parquet").shape
        == (0, 3)
    )
    assert [(tmp_path / name).read_text() for name in ("out.csv", "out.jsonl")] == [
        "id,tag,vec\n",
        "",
    ]
    assert records("verify", source) == records("diff", source, source) == []
    assert records("why", 1, source)[0]["state"] == ("deleted" if keys else "absent")
    assert records("inspect", source)[0]["live_rows"] == 0
    assert records("eval", source, source, "--vectors", tmp_path / "q.json")[0]["overlap"] == 1
    assert records("search", source, "--text", "v1") == []
