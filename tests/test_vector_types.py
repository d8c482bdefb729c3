"""Every vector type under each of its metrics, with nulls across row groups and files."""

import numpy as np
import pytest

from support.common import INT_KEY, lasting_server
from support.encodings import Field, dense_bytes
from support.server import open_collection
from support.snapshots import Bucket

ROWS = 400
DENSE = ["FloatVector", "Float16Vector", "BFloat16Vector", "Int8Vector"]
CASES = [
    *((kind, metric, 37) for kind in DENSE for metric in ("L2", "IP", "COSINE")),
    *(("BinaryVector", metric, dim) for metric in ("HAMMING", "JACCARD") for dim in (8, 808)),
    ("SparseFloatVector", "IP", 37),
]


def scores(metric, x, q):
    differing = (x != q).sum(1)
    return {
        "L2": lambda: ((x - q) ** 2).sum(1),
        "IP": lambda: x @ q,
        "COSINE": lambda: x @ q / (np.linalg.norm(x, axis=1) * np.linalg.norm(q)),
        "HAMMING": lambda: differing,
        "JACCARD": lambda: differing / np.maximum((x + q > 0).sum(1), 1),
    }[metric]().astype(np.float32)


def as_stored(kind, vector):
    if kind == "SparseFloatVector":
        return dict(enumerate(vector.tolist()))
    if kind == "FloatVector":
        return vector.tolist()
    return dense_bytes(kind, np.packbits(vector > 0) if kind == "BinaryVector" else vector)


def as_returned(value):
    """pymilvus wraps the bytes of some types in a list, and gives others as arrays."""
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return value[0] if isinstance(value, list) and isinstance(value[0], bytes) else value


@pytest.fixture(scope="module", params=[2**30, 9000], ids=["in memory", "from the source"])
def sized_client(request, tmp_path_factory):
    with lasting_server(tmp_path_factory, "--memory", request.param) as running:
        yield running.client()


@pytest.mark.parametrize(("kind", "metric", "dim"), CASES)
def test_a_vector_after_a_null_is_its_own(sized_client, name, tmp_path, kind, metric, dim):
    client, noise = sized_client, np.random.default_rng(dim)
    x = noise.integers(*((0, 2) if kind == "BinaryVector" else (1, 100)), (ROWS, dim)).astype(float)
    present = noise.random(ROWS) < 0.7
    present[[0, 49, 50, 99, 130, 131, *range(200, 300), ROWS - 1]] = (
        False  # Edges, and a whole row group.
    )
    present[[1, 51, 100, 129, 300]] = True
    stored = [as_stored(kind, v) if p else None for v, p in zip(x, present, strict=True)]
    params = {} if kind == "SparseFloatVector" else {"dim": dim}
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "vec", kind, nullable=True, params=params)])
    bucket.add_segment(
        {"id": range(ROWS), "vec": stored}, cuts=[[77], [131, 333]], row_group_size=50
    )
    open_collection(client, name, bucket.snapshot(), bucket.fields, metric=metric)

    assert [as_returned(row["vec"]) for row in client.query(name, "id >= 0", ["vec"])] == stored
    for limit in (5, ROWS):
        found = client.search(
            name, [stored[51], stored[300]], anns_field="vec", limit=limit, output_fields=["vec"]
        )
        for query, hits in zip((51, 300), found, strict=True):
            all_scores, keys = scores(metric, x, x[query]), np.flatnonzero(present)
            best = keys[
                np.argsort(
                    all_scores[keys] * (-1 if metric in ("IP", "COSINE") else 1), kind="stable"
                )
            ]
            assert [
                (hit["id"], hit["distance"], as_returned(hit["entity"]["vec"])) for hit in hits
            ] == [(key, all_scores[key], stored[key]) for key in best[:limit]]
    client.drop_collection(name)
