"""Files for --vectors, as people's tools save them."""

import io
import json
import struct

import numpy as np
import pytest

from support.common import INT_KEY, bucket_with, error_of, output, records
from support.encodings import Field
from support.snapshots import Bucket

QUERIES = [[3, 1, 0, -1], [7, 1, 0, -1]]
LINES = "\n".join(map(json.dumps, QUERIES))


def npy(array, **options):
    out = io.BytesIO()
    np.lib.format.write_array(out, np.asanyarray(array), **options)
    return out.getvalue()


def fvecs(vectors):
    return b"".join(struct.pack(f"<i{len(v)}f", len(v), *v) for v in vectors)


GOOD = {
    **{
        f"{t[1:]}{'be' * (t[0] == '>')}.npy": npy(np.array(QUERIES, t))
        for t in ["<f2", "<f4", "<f8", ">f4", "<i8", "|i1"]
    },
    "fortran.npy": npy(np.asfortranarray(np.array(QUERIES, "f4"))),
    "version2.npy": npy(np.array(QUERIES, "f4"), version=(2, 0)),
    "npy without an extension": npy(np.array(QUERIES, "f4")),
    "upper.FVECS": fvecs(QUERIES),
    "compact.json": json.dumps(QUERIES),
    "indented.json": json.dumps(QUERIES, indent=2),
    "row a line.json": "[" + ",\n".join(map(json.dumps, QUERIES)) + "]",
    "wrapped.json": json.dumps({"model": "m", "vectors": QUERIES}),
    "openai.json": json.dumps({"data": [{"index": 0, "embedding": q} for q in QUERIES]}),
    "exponents.json": "[[3e0, 1.0, -0.0, -1E+0], [0.7e1, 1, 0, -1]]",
    "plain.jsonl": LINES,
    "named as.json": LINES + "\n",
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n") + "\r\n",
    "blank lines.jsonl": "\n\n " + LINES.replace("\n", " \n\t\n") + "\n\n",
    "records.jsonl": "\n".join(json.dumps({"other": [1, 2], "vec": q}) for q in QUERIES),
}

BAD = {
    "empty.json": ("", "no vector"),
    "none.json": ("[]", "not a list of numbers"),
    "short.json": ("[1, 2, 3]", "vector 0 has dimension 3, but field vec has 4"),
    "ragged.jsonl": (LINES + "\n[1]", "line 3: vector 2 has dimension 1"),
    "cut.jsonl": (LINES[:-3], "line 2: invalid JSON"),
    "cut.json": (json.dumps(QUERIES)[:-1], "cut short"),
    "nan.json": ("[1, 2, 3, NaN]", "no NaN"),
    "null.json": ("[1, 2, 3, null]", "not a number"),
    "huge.json": ("[1, 2, 3, 1e39]", "finite"),
    "two lists.json": ('{"a": [1, 2, 3, 4], "b": [1, 2, 3, 4]}', 'under "vec"'),
    "utf16.json": (LINES.encode("utf-16"), "UTF-16"),
    "nan.npy": (npy([1, 2, np.nan, 4]), "NaN"),
    "cut.npy": (npy(QUERIES)[:-1], "truncated"),
    "header.npy": (npy(QUERIES)[:20], "truncated"),
    "cube.npy": (npy(np.zeros((2, 2, 4))), "shape, (2, 2, 4)"),
    "text.npy": (npy(["a"]), "dtype, <U1"),
    "empty.npy": (npy(np.zeros((0, 4))), "no vector"),
    "json.npy": (LINES, "does not start"),
    "cut.fvecs": (fvecs(QUERIES)[:-1], "truncated in vector 1"),
    "fence.json": ("```json\n[1, 2, 3, 4]\n```", "Markdown fence"),
    "comment.json": ("[1, 2, // two\n3, 4]", "no comments"),
    "comma.json": ("[1, 2, 3, 4,]", "column 13: JSON allows no comma"),
    "quoted.json": ('["1", 2, 3, 4]', 'holds "1", which is not a number'),
    "wide.fvecs": (fvecs([[1] * 5]), "dimension 5"),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return bucket_with(tmp_path_factory.mktemp("vectors"), range(10)).snapshot()


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def nearest(source, path, *more):
    found = records(
        "search", source, "--vectors", path, "--limit", 1, *(more or ["--metric", "L2"])
    )
    return [(hit["id"], hit["distance"]) for hit in found]


@pytest.mark.parametrize("file", GOOD)
def test_every_form_gives_the_same_hits(source, tmp_path, file):
    assert nearest(source, saved(tmp_path / file, GOOD[file])) == [(3, 0), (7, 0)]


@pytest.mark.parametrize(
    "content", [json.dumps(QUERIES[0], indent=1), npy(QUERIES[0])], ids=["json", "npy"]
)
def test_a_single_vector(source, tmp_path, content):
    assert nearest(source, saved(tmp_path / "one", content)) == [(3, 0)]


@pytest.mark.parametrize("file", BAD)
def test_a_bad_file_is_named_with_the_cause(source, tmp_path, file):
    content, cause = BAD[file]
    message = error_of("search", source, "--vectors", saved(tmp_path / file, content))
    assert file in message and cause in message


def test_the_output_of_query_is_valid_input(tmp_path):
    fields = [
        Field(101, "bits", "BinaryVector", params={"dim": 16}),
        Field(102, "terms", "SparseFloatVector"),
    ]
    bucket = Bucket(tmp_path, [INT_KEY, *fields])
    bucket.add_segment({"id": [1, 2], "bits": [[1, 255], [7, 0]], "terms": [{9: 2, 10: 1}, {4: 3}]})
    source = bucket.snapshot()
    rows = saved(tmp_path / "rows.jsonl", output("query", source, "--format", "jsonl"))
    assert nearest(source, rows, "--field", "bits") == [(1, 0), (2, 0)]
    assert nearest(source, rows, "--field", "terms") == [(1, 5), (2, 9)]
    assert nearest(source, saved(tmp_path / "b.npy", npy(np.uint8([7, 1]))), "--field", "bits") == [
        (2, 1)
    ]
    assert "several vector fields" in error_of("search", source, "--vectors", rows)
