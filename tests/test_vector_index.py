"""The approximate index: its recall, what it must never get wrong, and what it keeps."""

import re
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from support.common import INT_KEY, records, refused
from support.encodings import Field
from support.processes import wait_until
from support.server import create_index, refresh, schema_for
from support.snapshots import Bucket, at

ROWS, DIM, QUERIES = 60_000, 96, 200


def clustered(rows, seed=0, dim=DIM):
    """Around 40 centres in 24 of the dimensions, with lengths that vary."""
    shape, noise = np.random.default_rng(dim), np.random.default_rng(seed)
    centres, basis = shape.normal(size=(40, 24)), shape.normal(size=(24, dim))
    points = (centres[noise.integers(0, 40, rows)] + noise.normal(size=(rows, 24))) @ basis
    points += 0.2 * noise.normal(size=points.shape)
    return (points * noise.uniform(0.8, 1.2, (rows, 1))).astype(np.float32)


class Table:
    """Three segments whose keys are the rows' numbers. Every ninth is deleted."""

    def __init__(self, folder, vectors, kind="FloatVector", stored=None, keys=None):
        params = {"dim": vectors.shape[1]}
        vector = Field(101, "vec", kind, params=params, nullable=stored is not None)
        self.bucket, self.vectors = Bucket(folder, [INT_KEY, vector]), vectors
        self.keys = np.arange(len(vectors)) if keys is None else keys
        for part in np.array_split(np.arange(len(vectors)), 3):
            values = vectors[part] if stored is None else [stored[row] for row in part]
            self.bucket.add_segment({"id": self.keys[part], "vec": values})
        self.live = self.keys % 9 != 0
        self.bucket.add_l0([(int(key), at(1)) for key in set(self.keys[~self.live])], "multi")
        self.source = self.bucket.snapshot()

    def open(self, client, name, kind="AUTOINDEX", metric="L2", **params):
        client.create_collection(name, schema=schema_for(self.source, self.bucket.fields))
        refresh(client, name)
        create_index(client, name, "vec", kind, metric, **params)
        client.load_collection(name)
        wait_for_index(client, name)
        self.metric = metric

    def costs(self, queries):
        x, q = self.vectors.astype(np.float64), queries.astype(np.float64)
        products, squares, own = q @ x.T, (x * x).sum(1), (q * q).sum(1)[:, None]
        if self.metric == "COSINE":
            return -products / np.maximum(np.sqrt(squares * own), 1e-300)
        return own + squares - 2 * products if self.metric == "L2" else -products

    def recall(self, found, queries, kept=True, limit=10):
        """Every hit must also be a live, kept row with its true score, in order, and none lack."""
        allowed, good = np.flatnonzero(self.live & kept), 0
        for hits, costs in zip(found, self.costs(queries), strict=True):
            rows, scores = [hit["id"] for hit in hits], [hit["distance"] for hit in hits]
            assert len(set(rows)) == len(rows) == min(limit, len(allowed))
            assert (self.live & kept)[rows].all()
            scores = np.array(scores) * (1 if self.metric == "L2" else -1)
            np.testing.assert_allclose(scores, costs[rows], rtol=1e-6, atol=1e-9)
            assert (np.diff(scores) >= 0).all()
            good += (
                costs[rows] <= np.partition(costs[allowed], len(rows) - 1)[len(rows) - 1]
            ).sum()
        return good / len(queries) / min(limit, len(allowed))


def wait_for_index(client, name):
    deadline = time.monotonic() + 120
    while (index := client.describe_index(name, "vec"))["state"] != "Finished":
        assert 0 < index["pending_index_rows"] <= index["total_rows"]
        assert time.monotonic() < deadline
    assert index["indexed_rows"] == index["total_rows"]


def one_by_one(client, name, queries, filter="", limit=10, **params):
    """A batch over so few rows would be searched exactly, since that is as fast."""
    return [
        client.search(name, [query], filter, limit, search_params={"params": params})[0]
        for query in queries
    ]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return Table(tmp_path_factory.mktemp("vectors"), clustered(ROWS))


@pytest.fixture(scope="module")
def queries():
    return clustered(QUERIES, seed=1)


@pytest.fixture
def cached(serve, tmp_path, table):
    """Starts servers with a cache of the test's own."""
    env = {"MTABLE_CACHE_DIR": str(tmp_path / "cache")}
    return lambda *arguments: serve("--allow", table.source.parents[4], *arguments, env=env)


def entries(tmp_path):
    """Once the drafts, whose names have a suffix, have been written."""
    folder = tmp_path / "cache/entries"
    wait_until(lambda: not any(folder.glob("*.*")))
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


@pytest.mark.parametrize("metric", ["L2", "IP", "COSINE"])
def test_autoindex_needs_no_tuning(client, name, table, queries, metric):
    table.open(client, name, metric=metric)
    assert table.recall(one_by_one(client, name, queries), queries) >= 0.95
    assert table.recall(client.search(name, queries, limit=10), queries) >= 0.95
    for limit in (1, 100):
        found = one_by_one(client, name, queries, limit=limit)
        assert table.recall(found, queries, limit=limit) >= 0.95
    few = table.recall(one_by_one(client, name, queries, nprobe=1), queries)
    assert few < 0.9, "the index is not in use"
    assert table.recall(one_by_one(client, name, queries, nprobe=1, level=10), queries) == 1
    client.drop_collection(name)


@pytest.mark.parametrize("metric", ["L2", "IP", "COSINE"])
def test_a_topic_that_the_centroids_never_saw(client, name, tmp_path, queries, metric):
    table = Table(tmp_path, clustered(30_000))
    table.open(client, name, metric=metric)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(DIM, DIM)))[0].astype(np.float32)
    more = clustered(600, seed=2) @ turn
    table.bucket.add_segment({"id": 30_000 + np.arange(600), "vec": more})
    table.vectors, table.live = np.vstack([table.vectors, more]), np.r_[table.live, [True] * 600]
    refresh(client, name, table.bucket.snapshot())
    wait_for_index(client, name)
    for asked in (queries, queries @ turn):
        assert table.recall(one_by_one(client, name, asked), asked) >= 0.95
    assert table.recall(one_by_one(client, name, queries, nprobe=1), queries) < 0.9
    client.drop_collection(name)


@pytest.mark.parametrize(("metric", "noise"), [("L2", 0), ("IP", 0.3), ("COSINE", 0.3)])
def test_copies_of_vectors_do_not_fool_autoindex(client, name, tmp_path, queries, metric, noise):
    copies = np.tile(clustered(4000), (12, 1))
    copies += noise * np.random.default_rng(0).standard_normal(copies.shape, np.float32)
    table = Table(tmp_path, copies)
    table.open(client, name, metric=metric)
    assert table.recall(one_by_one(client, name, queries), queries) >= 0.95
    client.drop_collection(name)


def test_recall_outlasts_the_deletion_of_most_rows(client, name, tmp_path, queries):
    table = Table(tmp_path, clustered(ROWS))
    table.open(client, name)
    table.live &= table.keys % 5 == 0
    table.bucket.add_l0([(int(key), at(2)) for key in table.keys[~table.live]], "multi")
    refresh(client, name, table.bucket.snapshot())
    assert table.recall(one_by_one(client, name, queries), queries) >= 0.96
    client.drop_collection(name)


def test_filters(client, name, table, queries):
    table.open(client, name)
    keys = table.keys
    for text, kept in {
        "id % 2 == 0": keys % 2 == 0,
        "id % 100 == 1": keys % 100 == 1,
        "id >= 30000": keys >= 30000,
        "id in [1, 9, 59999]": np.isin(keys, [1, 9, 59999]),
    }.items():
        assert table.recall(one_by_one(client, name, queries, text), queries, kept) >= 0.95
    assert one_by_one(client, name, queries[:1], "id < 0") == [[]]

    recalls = []
    for centre in queries[:12]:  # The half of the rows around it is filtered out.
        far = np.zeros(ROWS, bool)
        far[np.argsort(-table.costs(centre[None])[0])[: ROWS // 2]] = True
        near = queries[np.argsort(((queries - centre) ** 2).sum(1))[:10]]
        values = {"far": keys[far].tolist()}
        found = [client.search(name, [q], "id in {far}", 10, filter_params=values)[0] for q in near]
        recalls.append(table.recall(found, near, far))
    assert np.mean(recalls) >= 0.95
    client.drop_collection(name)


@pytest.mark.parametrize(
    ("kind", "built", "searched"),
    [
        ("IVF_FLAT", {"nlist": 256}, [{"nprobe": 1}, {"nprobe": 8}, {"nprobe": 256}]),
        ("HNSW", {"M": 16, "efConstruction": 100}, [{"ef": 10}, {"ef": 32}, {"ef": 200}]),
    ],
)
def test_recall_is_no_lower_than_the_named_index_gives(
    client, name, table, queries, kind, built, searched
):
    faiss = pytest.importorskip("faiss")
    table.open(client, name, kind, **built)
    peer = faiss.index_factory(DIM, "HNSW16" if kind == "HNSW" else "IVF256,Flat")
    if kind == "HNSW":
        peer.hnsw.efConstruction = 100
    vectors, recalls = table.vectors[table.live], []
    peer.train(vectors)
    peer.add(vectors)
    truth = np.argsort(table.costs(queries)[:, table.live])[:, :10]
    for params in searched:
        ((key, value),) = params.items()
        faiss.ParameterSpace().set_index_parameter(peer, key.replace("ef", "efSearch"), value)
        theirs = (peer.search(queries, 10)[1][:, :, None] == truth[:, None]).any(1).mean()
        recalls.append(table.recall(one_by_one(client, name, queries, **params), queries))
        assert recalls[-1] >= theirs
    assert recalls == sorted(recalls)
    assert recalls[0] < recalls[-1] == 1
    client.drop_collection(name)


def test_a_query_finds_the_same_beside_one_that_takes_more_effort(client, name, tmp_path, queries):
    vectors, keys = clustered(ROWS), np.arange(ROWS)
    crowded = vectors[1]
    vectors[1:31], keys[1:31] = crowded, 1
    Table(tmp_path, vectors, keys=keys).open(client, name, "IVF_FLAT", nlist=256)
    options = {"limit": 10, "search_params": {"params": {"nprobe": 1}}}
    for query, alone in zip(queries, one_by_one(client, name, queries, nprobe=1), strict=True):
        first, beside = client.search(name, [crowded, query], **options)
        assert len({hit["id"] for hit in first}) == 10
        assert [*map(dict, beside)] == [*map(dict, alone)]
    client.drop_collection(name)


def test_what_stays_exact(client, name, table, queries):
    table.open(client, name + "flat", "FLAT")
    assert table.recall(one_by_one(client, name + "flat", queries, nprobe=1), queries) == 1
    table.open(client, name)
    within = one_by_one(client, name, queries, nprobe=1, radius=1e9)
    assert table.recall(within, queries) == 1
    pages = client.search_iterator(
        name, queries[:1], 50, limit=200, search_params={"params": {"nprobe": 1}}
    )
    hits = [hit for _ in range(4) for hit in pages.next()]
    assert table.recall([hits], queries[:1], limit=200) == 1
    for odd in (0, 1e-20, 1e13):
        query = queries[:1] * np.float32(odd)
        (found,), (expected,) = (one_by_one(client, n, query) for n in (name, name + "flat"))
        assert [*map(dict, found)] == [*map(dict, expected)]
    for bad in ({"nprobe": 0}, {"ef": "many"}, {"level": -1}):
        with refused(1100, next(iter(bad))):
            one_by_one(client, name, queries[:1], **bad)
    client.drop_collection(name)
    client.drop_collection(name + "flat")


@pytest.mark.parametrize(
    "shape", ["uniform", "offset", "outlier dimension", "all scales", "few values", "zeros"]
)
@pytest.mark.parametrize("metric", ["L2", "IP", "COSINE"])
def test_vectors_that_suit_no_index(client, name, tmp_path, shape, metric):
    noise, x = np.random.default_rng(3), clustered(24_100, dim=40)
    if shape == "uniform":
        x = noise.random(x.shape)
    elif shape == "offset":
        x += 300
    elif shape == "outlier dimension":
        x[:, 0] *= 1e4
    elif shape == "all scales":
        x *= 10.0 ** noise.integers(-17, 17, (len(x), 1))
    elif shape == "few values":
        x = x[noise.integers(0, 30, len(x))]
    else:
        x *= noise.random((len(x), 1)) > 0.3
    x = x.astype(np.float32)
    made = Table(tmp_path, x[100:])
    made.open(client, name, metric=metric)
    made.open(client, name + "flat", "FLAT", metric)
    good = 0
    for ours, exact in zip(
        *(one_by_one(client, n, x[:100]) for n in (name, name + "flat")), strict=True
    ):
        last, sign = exact[9]["distance"], 1 if metric == "L2" else -1
        assert len(ours) == 10
        good += sum(sign * hit["distance"] <= sign * last for hit in ours)
    assert good >= 950
    client.drop_collection(name)
    client.drop_collection(name + "flat")


def test_half_floats_with_nulls(client, name, tmp_path, queries):
    vectors = clustered(30_000).astype(np.float16)
    stored = [None if row % 4 == 1 else vector for row, vector in enumerate(vectors)]
    made = Table(tmp_path, vectors, "Float16Vector", stored)
    made.open(client, name)
    halves = queries.astype(np.float16)
    assert made.recall(one_by_one(client, name, halves), halves, made.keys % 4 != 1) >= 0.95
    found = client.get(name, [1, 2], ["vec"])
    assert found[0]["vec"] is None
    assert found[1]["vec"][0] == vectors[2].tobytes()
    client.drop_collection(name)


@pytest.mark.parametrize("kind", ["AUTOINDEX", "FLAT"])
@pytest.mark.parametrize("copies", [3, 40])
def test_copies_of_a_key_count_once(client, name, tmp_path, queries, kind, copies):
    vectors = clustered(ROWS // copies)
    made = Table(tmp_path, np.tile(vectors, (copies, 1)), keys=np.arange(ROWS) % len(vectors))
    made.open(client, name, kind)
    made.vectors, made.live = vectors, made.live[: len(vectors)]
    recall = made.recall(one_by_one(client, name, queries[:50]), queries[:50])
    assert recall >= (1 if kind == "FLAT" else 0.95)
    client.drop_collection(name)


def test_a_refresh_builds_only_for_new_segments(cached, tmp_path, queries):
    made, client = Table(tmp_path / "bucket", clustered(ROWS)), cached().client()
    made.open(client, "c")
    before = entries(tmp_path)
    best = {hit["id"] for hits in one_by_one(client, "c", queries) for hit in hits[:3]}
    made.bucket.add_l0([(key, at(2)) for key in best], "multi")
    made.live[list(best)] = False
    refresh(client, "c", made.bucket.snapshot())
    assert client.describe_index("c", "vec")["state"] == "Finished"
    assert made.recall(one_by_one(client, "c", queries), queries) >= 0.95
    assert made.recall(one_by_one(client, "c", queries, nprobe=1), queries) < 0.9
    assert entries(tmp_path) == before

    del made.bucket.segments[0]
    made.live[: ROWS // 3] = False
    more = clustered(20_000, seed=2)
    made.bucket.add_segment({"id": ROWS + np.arange(len(more)), "vec": more})
    made.vectors, made.live = (
        np.vstack([made.vectors, more]),
        np.append(made.live, [True] * len(more)),
    )
    refresh(client, "c", made.bucket.snapshot())
    assert made.recall(one_by_one(client, "c", queries), queries) >= 0.95  # Built or not.
    wait_for_index(client, "c")
    assert made.recall(one_by_one(client, "c", queries), queries) >= 0.95
    assert made.recall(one_by_one(client, "c", queries, nprobe=1), queries) < 0.9
    after = entries(tmp_path)
    assert before.items() <= after.items()
    # Its sketch, vectors, records and pointer to the quantiser; and the measure of the whole.
    assert len(after) == len(before) + 5


def test_a_restart_builds_nothing_and_damage_loses_nothing(cached, tmp_path, table, queries):
    def answers(server):
        client = server.client()
        if not client.has_collection("c"):
            table.open(client, "c")
        client.load_collection("c")
        wait_for_index(client, "c")
        found = one_by_one(client, "c", queries[:50], nprobe=3)
        return [[(hit["id"], hit["distance"]) for hit in hits] for hits in found]

    with cached() as server:
        first = answers(server)
    before = entries(tmp_path)
    with cached() as server:
        assert answers(server) == first
        maps = Path(f"/proc/{server.process.pid}/maps").read_text()
        assert maps.count("cache/entries/") == 4  # Three sketches and the quantiser.
    assert entries(tmp_path) == before

    for path in (tmp_path / "cache/entries").iterdir():
        content = np.fromfile(path, np.uint8)
        content[65::211] ^= 0x40
        content.tofile(path)
    with cached() as server:
        assert answers(server) == first
    with cached("--cache-size", 0) as server:
        assert answers(server) == first


def open_entry_sizes(server):
    links = Path(f"/proc/{server.process.pid}/fd").iterdir()
    sizes = []
    for link in links:
        with suppress(OSError):  # It may have been closed since.
            if re.search(r"cache/entries/\w+$", str(link.readlink())):
                sizes.append(link.stat().st_size)
    return sizes


def test_searches_are_exact_while_vectors_move_to_the_cache(cached, table, queries):
    server = cached()
    table.open(client := server.client(), "c", "FLAT")
    deadline, moved = time.monotonic() + 60, False
    while not moved:
        moved = open_entry_sizes(server).count(ROWS // 3 * (4 * DIM + 8)) == 3
        assert table.recall(one_by_one(client, "c", queries[:2]), queries[:2]) == 1
        assert time.monotonic() < deadline


def test_vectors_in_memory_stay_out_of_the_cache(cached, tmp_path, table, queries):
    with cached("--vectors-in-memory") as server:
        table.open(client := server.client(), "c")
        assert table.recall(one_by_one(client, "c", queries), queries) >= 0.95
    sizes = [path.stat().st_size for path in (tmp_path / "cache/entries").iterdir()]
    assert max(sizes) == ROWS // 3 * (DIM + 16) + 64  # A sketch.


def test_a_file_that_was_replaced_is_not_answered_from_the_cache(tmp_path, queries):
    np.save(tmp_path / "queries.npy", queries[:5])
    for seed in (4, 5):
        made = Table(tmp_path / "bucket", clustered(9000, seed))
        made.metric = "L2"
        for _ in ("cold", "warm"):
            found = records(
                "search", made.source, "--vectors", tmp_path / "queries.npy", "--metric", "L2"
            )
            assert made.recall([found[at : at + 10] for at in range(0, 50, 10)], queries[:5]) == 1


def test_an_index_that_does_not_fit_costs_no_row(cached, table, queries):
    client = cached("--memory", "9MiB").client()
    table.open(client, "c")
    assert table.recall(one_by_one(client, "c", queries[:20], nprobe=1), queries[:20]) == 1
