"""The commands' options and output."""

import csv
import io
import json
import os
import pty
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest

from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    TEXT_KEY,
    VECTOR,
    bucket_with,
    error_of,
    output,
    records,
    rows,
    run,
    run_inspected,
)
from support.encodings import Field
from support.paths import MTABLE
from support.snapshots import Bucket, at


@pytest.fixture
def source(tmp_path):
    bucket = bucket_with(tmp_path, range(20), range(20, 30))
    bucket.add_l0([(1, at(1)), (25, at(1)), (26, at(1))])
    return bucket.snapshot()


def test_count(source):
    assert output("count", source) == "27\n"
    assert output("count", "--filter", "id < 3 or id == 25", source, "--format", "jsonl") == "2\n"


def test_query(source):
    assert records("query", source, "--limit", 1) == [{"id": 0, "tag": "v1", "vec": [0, 1, 0, -1]}]
    assert (
        output("query", source, "--fields", "tag", "--filter", "id in [29, 2]")
        == "id  tag\n2   v1\n29  v1\n"
    )
    assert (
        output("query", source, "--fields", " vec , id", "--limit", 1, "--format", "csv")
        == 'vec,id\n"[0.0,1.0,0.0,-1.0]",0\n'
    )
    assert output("query", source, "--limit", 0, "--format", "csv") == "id,tag,vec\n"


def test_only_a_table_has_a_default_limit_and_says_so(source):
    table = run("query", source)
    assert len(table.stdout.splitlines()) == 21 and "first 20 rows" in table.stderr
    assert run("query", source, "--filter", "id <= 20").stderr == ""
    assert len(records("query", source)) == 27
    assert len(output("query", source, "--format", "csv").splitlines()) == 28


def test_search(source):
    common = ["search", source, "--metric", "l2", "--limit", 2]
    assert records(*common, "--like", 24) == [
        {"query": 0, "id": 24, "distance": 0, "entity": {"tag": "v1"}},
        {"query": 0, "id": 23, "distance": 1, "entity": {"tag": "v1"}},
    ]
    two = "[0,1,0,-1]\n[30,1,0,-1]\n"
    found = output(
        *common,
        "--vectors",
        "-",
        "--filter",
        "id != 29",
        "--fields",
        "id",
        "--format",
        "csv",
        input=two,
    )
    assert found == "query,id,distance\n0,0,0.0\n0,2,4.0\n1,28,4.0\n1,27,9.0\n"


def test_more_queries_than_one_search_takes(source, tmp_path):
    keys = np.arange(17_000) % 20 + 2
    np.save(tmp_path / "many.npy", np.array(rows(keys.tolist())["vec"]))
    found = records(
        "search", source, "--vectors", tmp_path / "many.npy", "--metric", "L2", "--limit", 1
    )
    assert [(hit["query"], hit["id"]) for hit in found] == list(enumerate(keys.tolist()))


def test_inspect(source):
    (report,) = records("inspect", source)
    totals = [
        report[key]
        for key in ("collection", "snapshot", "stored_rows", "deleted_rows", "live_rows")
    ]
    assert totals == ["docs", "nightly", 30, 3, 27]
    assert report["created"] == "2026-09-21T14:30:00Z"
    files = source.parents[3].rglob("107_*.parquet")
    chunks = [pq.read_metadata(path).row_group(0).column(0) for path in files]
    assert report["fields"][2] == {
        "field": "vec",
        "id": 107,
        "type": "FloatVector",
        "stored_bytes": sum(chunk.total_compressed_size for chunk in chunks),
        "uncompressed_bytes": sum(chunk.total_uncompressed_size for chunk in chunks),
        "details": "dim=4",
    }
    assert [(s["partition"], s["live_rows"]) for s in report["segments"]] == [
        ("_default", 19),
        ("_default", 8),
    ]
    assert "live_rows       27\n" in output("inspect", source)
    table = list(csv.DictReader(io.StringIO(output("inspect", source, "--format", "csv"))))
    assert [row["deleted_rows"] for row in table] == ["1", "2"]


def test_numbers_read_back_exactly(tmp_path):
    noise = np.random.default_rng(0)
    singles = noise.integers(0, 0x7F000000, 500, np.uint32).view(np.float32).tolist() + [
        np.inf,
        np.nan,
    ]
    doubles = noise.integers(0, 0x7F << 56, 500, np.uint64).view(np.float64).tolist() + [
        -np.inf,
        0.1,
    ]
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "f", "Float"), Field(102, "d", "Double")])
    bucket.add_segment({"id": range(502), "f": singles, "d": doubles})
    found = records("query", bucket.snapshot())
    assert [np.float32(row["f"]) for row in found[:500]] == singles[:500]
    assert [row["d"] for row in found[:500]] == doubles[:500]
    assert [(row["f"], row["d"]) for row in found[500:]] == [
        ("Infinity", "-Infinity"),
        ("NaN", 0.1),
    ]


TEXTS = [
    "=1+1",
    " @cmd",
    "-2",
    "a,b",
    'q"q',
    "line\r\nbreak",
    "\x1b[2J",
    "\x9b",
    "nul\0",
    "",
    "日本語",
]


@pytest.fixture
def texts(tmp_path):
    maybe = Field(103, "tag", "VarChar", nullable=True)
    bucket = Bucket(tmp_path, [INT_KEY, maybe, Field(104, "doc", "JSON")])
    documents = [
        json.dumps({"n": 2**70, "t": text}, indent=i % 2 or None).encode()
        for i, text in enumerate([*TEXTS, None])
    ]
    bucket.add_segment({"id": range(-1, len(TEXTS)), "tag": [*TEXTS, None], "doc": documents})
    return bucket.snapshot()


def test_json_lines_keep_text_and_stay_lines(texts):
    found = records("query", texts)
    assert [row["tag"] for row in found] == [row["doc"]["t"] for row in found] == [*TEXTS, None]
    assert {repr(row["doc"]["n"]) for row in found} == {str(2**70)}


def test_csv_cells_stay_text(texts):
    raw = subprocess.check_output(
        [MTABLE, "query", texts, "--fields", "tag", "--format", "csv"]
    ).decode()
    cells = list(csv.reader(io.StringIO(raw, newline="")))[1:]
    assert [cell for _, cell in cells] == ["'=1+1", "' @cmd", "'-2", *TEXTS[3:], ""]
    assert cells[0][0] == "-1"
    assert '\n8,""\n' in raw and raw.endswith("\n10,\n")


@pytest.mark.parametrize("format", ["table", "csv", "jsonl"])
def test_no_control_character_reaches_a_terminal(texts, format):
    reader, terminal = pty.openpty()
    subprocess.run([MTABLE, "query", texts, "--format", format], stdout=terminal, check=True)
    shown = os.read(reader, 1 << 16).decode().replace("\r\n", "\n")
    os.close(reader), os.close(terminal)
    assert "日本語" in shown and all(line.isprintable() for line in shown.split("\n"))


def test_string_keys_that_look_like_numbers(tmp_path):
    source = bucket_with(tmp_path, ["007", "7"], fields=[TEXT_KEY, TAG, VECTOR]).snapshot()
    assert records("search", source, "--like", "007", "--limit", 1)[0]["id"] == "007"


def test_mistakes_on_the_command_line(source, tmp_path):
    (tmp_path / "empty").write_text(" \n")
    cases = {
        "unknown command": ["frobnicate"],
        "unknown option --nope": ["count", source, "--nope"],
        "--limit needs a value": ["query", source, "--limit"],
        "not a whole number": ["query", source, "--limit", "-1"],
        "not table, jsonl or csv": ["query", source, "--format", "xml"],
        "only once": ["count", source, "--filter", "id > 1", "--filter", "id < 5"],
        "give one SOURCE": ["count", source, source],
        "field nope not exist": ["query", source, "--fields", "nope"],
        "field \\x1b not exist": ["query", source, "--fields", "\x1b"],
        "one of --vectors FILE, --like KEY and --text TEXT": ["search", source],
        "is an Int64": ["search", source, "--like", "x"],
        "the key 1 is in no live row": ["search", source, "--like", 1],
        "use L2, IP or COSINE": ["search", source, "--like", 0, "--metric", "HAMMING"],
        "range [1, 16384]": ["search", source, "--like", 0, "--limit", 0],
        "not a size": ["serve", "--memory", "lots"],
        "not HOST:PORT": ["serve", "--listen", "19530"],
        "needs a token": ["serve", "--listen", "0.0.0.0:0"],
        "one line of UTF-8": ["serve", "--token-file", tmp_path / "empty"],
        "docs already exists": ["serve", "--listen", "127.0.0.1:0", source, source],
    }
    for cause, arguments in cases.items():
        assert cause in error_of(*arguments)


def test_help_and_version():
    assert output("--version").startswith("mtable 0.")
    for command in ("serve", "inspect", "count", "query", "search"):
        assert f"  {command} " in output("--help")
        assert f"example: mtable {command} " in output(command, "--help")


def test_output_that_cannot_be_written_is_an_error(source):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [MTABLE, "query", source], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 2 and "standard output" in result.stderr


def test_the_code_of_inspect_declares_defaults_and_keeps_text_as_text(
    server, client, name, tmp_path
):
    sly = '"); raise SystemExit #\\\n😀'
    defaults = {
        "Bool": {"bool_data": True},
        "Int16": {"int_data": -3},
        "Float": {"float_data": 0.1},
        "Double": {"double_data": 2},
        "VarChar": {"string_data": sly},
        "Timestamptz": {"timestamptz_data": "1500000"},
    }
    fields = [
        Field(
            110 + number,
            kind,
            kind,
            params={"max_length": 99} if kind == "VarChar" else {},
            extra={"default_value": default},
        )
        for number, (kind, default) in enumerate(defaults.items())
    ]
    source = bucket_with(
        tmp_path / sly.replace("\n", ""), [1], fields=[*FIELDS, *fields], name=name
    ).snapshot()
    run_inspected(server, source)
    (row,) = client.get(name, [1])
    assert [row[kind] for kind in defaults] == [
        True,
        -3,
        np.float32(0.1),
        2,
        sly,
        "1970-01-01T00:00:01.5Z",
    ]
