"""The official Go client and the Node.js SDK, unmodified, against plain Python readings."""

import struct
import subprocess
from collections import Counter

import pytest

from clients import drivers
from clients.drivers import SOURCES, ClientError, installed
from support.common import FIELDS, INT_KEY, TAG, TEXT_KEY, VECTOR, bucket_with, rows
from support.encodings import Field
from support.processes import wait_until
from support.server import SPEC, create_index, refresh, schema_for
from support.snapshots import PARTITION_ID, Bucket, at
from support.texts import TEXT, Bm25, term_counts

VIRTUAL_KEY = "__virtual_pk__"
ORIGIN = [0, 1, 0, -1]  # A standard row's squared distance from it is its key's square.


class Sdk:
    """A driver, with pymilvus standing in for the calls that its client lacks."""

    def __init__(self, language, driver):
        self.language, self.driver = language, driver

    def __call__(self, call, **arguments):
        return self.driver(call, **arguments)

    def connect(self, server):
        self.pymilvus = server.client()
        self("connect", address=server.address)

    def create(self, name, source, fields, virtual):
        # The Node.js SDK refuses to send an external collection that has a primary key.
        if self.language == "go" or not virtual:
            self.pymilvus.create_collection(name, schema=schema_for(source, fields, virtual))
            return
        schema = [
            {"name": f.name, "data_type": f.type, "external_field": f.name, **f.params}
            for f in fields
        ]
        self("create", collection=name, source=str(source), spec=SPEC, schema=schema)

    def refresh(self, name, source=None):
        if self.language == "go":
            refresh(self.pymilvus, name, source or "")
        else:
            moved = {"source": str(source), "spec": SPEC} if source else {}
            self("refresh", collection=name, **moved)

    def open(self, name, source, fields=FIELDS, virtual=False):
        self.create(name, source, fields, virtual)
        self.refresh(name)
        self("load", collection=name, field="vec")

    def int64(self, number):
        """As the client gives one: JavaScript's numbers are too small."""
        return str(number) if self.language == "node" and isinstance(number, int) else number


@pytest.fixture(scope="module", params=["go", "node"])
def started(request):
    with getattr(drivers, request.param)() as driver:
        yield Sdk(request.param, driver)


@pytest.fixture
def sdk(started, server):
    started.connect(server)
    return started


def column(found, field="id"):
    return [int(row[field]) for row in found]


def ranked(hits):
    return [(int(hit["row"]["id"]), hit["score"]) for hit in hits]


def test_a_collections_life(sdk, name, tmp_path, virtual):
    bucket = bucket_with(tmp_path, range(10), range(10, 20))
    bucket.add_deletes(bucket.segments[0], [(3, at(1))])
    bucket.add_l0([(12, at(1)), (5, at(0))])  # The second is no later than its row.
    live = [key for key in range(20) if key not in (3, 12)]
    sdk.open(name, bucket.snapshot(), virtual=virtual)

    key = VIRTUAL_KEY if virtual else "id"
    described = [[f.name, f.type, f.name == key] for f in FIELDS]
    assert sdk("describe", collection=name) == [[key, "Int64", True]] * virtual + described

    def check(live):
        assert sdk("count", collection=name, filter="") == len(live)
        found = sdk("query", collection=name, filter="id >= 0", fields=["id"])
        assert sorted(column(found)) == live
        targets = [3.25, 11.75]
        vectors = [[x, *ORIGIN[1:]] for x in targets]
        hits = sdk("search", collection=name, vectors=vectors, limit=4, fields=["id"])
        assert list(map(ranked, hits)) == [
            sorted([(n, (n - x) ** 2) for n in live], key=lambda hit: hit[1])[:4] for x in targets
        ]
        return {int(row["id"]): int(row[key]) for row in found}

    keys = check(live)
    if virtual:
        assert [keys[n] & 0xFFFFFFFF for n in live] == [n % 10 for n in live]
    wanted = [keys[2], keys[2] + 1, keys[13]]  # The second is a deleted row's.

    def get():
        ids = list(map(sdk.int64, wanted)) if virtual else wanted
        found = sdk("get", collection=name, key=key, ids=ids, fields=["id", "tag", "vec"])
        return sorted((int(row["id"]), row["tag"], row["vec"]) for row in found)

    assert get() == [(n, "v1", [n, *ORIGIN[1:]]) for n in (2, 13)]

    bucket.add_l0([(2, at(2)), (11, at(2))])
    bucket.add_segment(rows([11, 20], "v2"), times=at(3))
    sdk.refresh(name, bucket.snapshot())
    check([n for n in [*live, 20] if n != 2])
    assert get() == [(13, "v1", [13, *ORIGIN[1:]])]
    assert column(sdk("query", collection=name, filter="tag == 'v2'", fields=["id"])) == [11, 20]

    with pytest.raises(ClientError, match="not supported for external collection"):
        sdk("delete", collection=name, filter="id == 1")
    assert name in sdk("list")
    sdk("drop", collection=name)
    assert name not in sdk("list")


@pytest.mark.parametrize(
    ("field", "keys"),
    [(TEXT_KEY, ["a", "bé", "c😀c", "dddd"]), (INT_KEY, [2**62 + n for n in range(1, 5)])],
    ids=["VarChar", "past a double"],
)
def test_keys(sdk, name, tmp_path, field, keys):
    bucket = bucket_with(tmp_path, keys, fields=[field, TAG, VECTOR])
    bucket.add_l0([(keys[0], at(1))])
    sdk.open(name, bucket.snapshot(), bucket.fields)
    keys = list(map(sdk.int64, keys))
    found = sdk("get", collection=name, key="id", ids=keys[:3], fields=["tag"])
    assert found == [{"id": key, "tag": "v1"} for key in keys[1:3]]
    (hits,) = sdk("search", collection=name, vectors=[ORIGIN], limit=9, fields=["id"])
    assert [hit["row"]["id"] for hit in hits] == keys[1:]
    pages = sdk("query_pages", collection=name, filter="", batch=2, fields=["id"])
    assert [[row["id"] for row in page] for page in pages] == [keys[1:3], keys[3:]]


def test_ways_to_read(sdk, name, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(range(0, 12), "old"))
    bucket.add_segment(rows(range(12, 24), "new"))
    bucket.add_l0([(1, at(1))])
    sdk.open(name, bucket.snapshot())
    live = [n for n in range(24) if n != 1]
    reading = {"collection": name, "fields": ["id", "tag"]}
    near = {**reading, "field": "vec", "vectors": [ORIGIN]}

    def squares(keys):
        return [(n, n * n) for n in keys]

    assert ranked(sdk("search", **near, limit=3, offset=2)[0]) == squares(live[2:5])
    assert ranked(sdk("search", **near, limit=5, group="tag")[0]) == squares([0, 12])
    assert column(sdk("query", **reading, filter="id > 0", limit=3, offset=2)) == live[3:6]

    tuning = {"nprobe": 4, "ef": 8, "rbq_query_bits": 4, "radius": 20, "range_filter": 3}
    assert ranked(sdk("search", **near, limit=9, params=tuning)[0]) == squares([2, 3, 4])
    with pytest.raises(ClientError, match="nprobes is not supported"):
        sdk("search", **near, limit=9, params={"nprobes": 4})
    with pytest.raises(ClientError, match="512"):
        sdk("search", **near, limit=9, params={f"p{n}": 1 for n in range(513)})

    template = {"filter": "tag == {tag}", "values": {"tag": "new"}}
    assert ranked(sdk("search", **near, **template, limit=2)[0]) == squares([12, 13])
    assert column(sdk("query", **reading, **template)) == live[11:]

    assert sdk("search", **near, filter="id < 0", limit=2) == [[]]
    assert sdk("query", **reading, filter="id < 0") == []
    with pytest.raises(ClientError, match="absent"):
        sdk("query", **reading, filter="absent > 0")

    tens = [live[first : first + 10] for first in (0, 10, 20)]
    assert list(map(column, sdk("query_pages", **reading, filter="id >= 0", batch=10))) == tens
    # Keys 7 and 17 are equally far from 12, and fall on two pages.
    hits = sorted([(n, (n - 12) ** 2) for n in live], key=lambda hit: hit[1])
    pages = sdk("search_pages", **near | {"vectors": [[12, *ORIGIN[1:]]]}, batch=10)
    assert list(map(ranked, pages)) == [hits[:10], hits[10:20], hits[20:]]

    scores = Counter()
    for ranking in ([0, 2, 3], [3, 4, 2]):
        scores.update({n: 1 / (60 + rank) for rank, n in enumerate(ranking, 1)})
    fused = [(n, pytest.approx(score)) for n, score in scores.most_common(3)]
    both = near | {"vectors": [ORIGIN, [3.25, *ORIGIN[1:]]]}
    assert ranked(sdk("hybrid", **both, limit=3)[0]) == fused
    assert ranked(sdk("hybrid", **both, limit=3, offset=1)[0]) == fused[1:] + [
        (4, pytest.approx(scores[4]))
    ]


def test_values_of_each_type(sdk, serve, tmp_path):
    text, array = {"max_length": 9}, {"max_capacity": 4}
    stored = [
        ("Bool", {}, [True, False, None]),
        ("Int8", {}, [-128, None, 127]),
        ("Int16", {}, [None, -32768, 32767]),
        ("Int32", {}, [-(2**31), 0, 2**31 - 1]),
        ("Int64", {}, [-(2**63), None, 2**63 - 1]),
        ("Float", {}, [0.5, None, -2.25]),
        ("Double", {}, [0.1, 1e300, None]),
        ("VarChar", {"params": text}, ["", None, "漢😀"]),
        ("JSON", {}, [{"a": [1, "é"]}, None, {}]),
        ("Array", {"element": "Int32", "params": array}, [[1, -2], None, []]),
        ("Array", {"element": "VarChar", "params": array | text}, [["a", ""], [], ["é"]]),
        ("Float16Vector", {"params": {"dim": 2}}, [[0.5, -1], [2, 0], [3, 4]]),
        ("BFloat16Vector", {"params": {"dim": 2}}, [[0.5, -1], [2, 0], [3, 4]]),
        ("Int8Vector", {"params": {"dim": 2}}, [[-128, 127], [2, 0], [3, 4]]),
        ("BinaryVector", {"params": {"dim": 16}}, [[255, 1], [2, 0], [3, 4]]),
        ("SparseFloatVector", {}, [{1: 0.5, 70000: 2}, {0: 1}, {3: 4}]),
        ("FloatVector", {"params": {"dim": 2}}, [[1, 2], None, [3, 4]]),
        ("Timestamptz", {}, [0, None, 86_400_000_000]),
        ("Geometry", {}, [None, struct.pack("<BI2d", 1, 1, 3, 4), None]),
    ]
    fields = [
        Field(200 + i, f"{kind}_{i}", kind, nullable=None in values, **options)
        for i, (kind, options, values) in enumerate(stored)
    ]
    columns = {f.name: values for f, (*_, values) in zip(fields, stored, strict=True)}
    bucket = Bucket(tmp_path, [*FIELDS, *fields])
    bucket.add_segment(rows(range(3)) | columns)
    sdk.connect(serve(bucket.snapshot()))

    times = {0: "1970-01-01T00:00:00Z", 86_400_000_000: "1970-01-02T00:00:00Z"}
    forms = {
        "Int64": sdk.int64,
        "SparseFloatVector": lambda entries: {str(i): x for i, x in entries.items()},
        "Timestamptz": times.get,
        "Geometry": lambda _: "POINT (3 4)",
    }
    expected = [{} for _ in range(3)]
    for field in bucket.fields:
        for row, value in zip(expected, (rows(range(3)) | columns)[field.name], strict=True):
            reformed = value is not None and field.type in forms
            row[field.name] = forms[field.type](value) if reformed else value

    reading = {"collection": "docs", "fields": ["*"]}
    assert sdk("query", **reading, filter="id >= 0") == expected
    assert sdk("query", **reading, filter="id < 0") == []
    # The clients cut the second query's rows out of shared columns.
    near = {"field": "vec", "vectors": [ORIGIN, [-1, *ORIGIN[1:]]], "limit": 3}
    found = sdk("search", **reading, **near)
    rows_found = [sorted((hit["row"] for hit in hits), key=lambda r: r["id"]) for hits in found]
    assert rows_found == [expected] * 2
    assert sdk("search", **reading, **near, filter="id < 0") == [[], []]


def test_a_mirrors_partitions_dynamic_keys_and_text(sdk, serve, tmp_path):
    terms = Field(105, "terms", "SparseFloatVector", extra={"is_function_output": True})
    meta = Field(120, "$meta", "JSON", extra={"is_dynamic": True})
    bucket = Bucket(tmp_path, [INT_KEY, TEXT, terms, meta])
    bucket.more_schema["enable_dynamic_field"] = True
    bucket.partitions["late"] = PARTITION_ID + 1
    ends = {"input_field_names": ["text"], "output_field_names": ["terms"]}
    bucket.functions = [{"name": "bm25", "id": "100", "type": "BM25", **ends}]
    texts = ["red fox", "a red red hen", "blue jay", "the fox is not red at all"]
    for keys, partition in zip([(0, 1), (2, 3)], bucket.partitions.values(), strict=True):
        columns = {
            "id": keys,
            "text": [texts[n] for n in keys],
            "terms": [term_counts(texts[n]) for n in keys],
            "$meta": [{"rank": 10 * n, "other": True} for n in keys],
        }
        bucket.add_segment(columns, partition=partition)
    sdk.connect(serve(bucket.snapshot()))

    reading = {"collection": "docs", "fields": ["id", "rank"]}
    found = sdk("query", **reading, filter="rank > 0", partitions=["late"])
    assert [(int(row["id"]), row["rank"]) for row in found] == [(2, 20), (3, 30)]
    (hits,) = sdk("search", **reading, field="terms", texts=["red fox"], limit=4)
    best = Bm25(texts).scores("red fox").most_common()
    assert ranked(hits) == [(n, pytest.approx(score)) for n, score in best]
    assert [hit["row"]["rank"] for hit in hits] == [10 * n for n, _ in best]


def test_a_token(started, serve, small, tmp_path):
    (tmp_path / "token").write_text("reader:s3cret")
    server = serve(small[1], "--token-file", tmp_path / "token")
    started("connect", address=server.address, token="reader:s3cret")
    assert started("list") == ["docs"]
    with pytest.raises(ClientError, match="(?i)unauthenticated"):
        started("connect", address=server.address, token="reader:wrong")
        started("list")


@pytest.mark.parametrize("started", ["node"], indirect=True)
def test_a_failed_refresh_gives_its_reason(sdk, name, small):
    _, source = small
    sdk.open(name, source, virtual=True)
    absent = source.with_name("absent.json")
    with pytest.raises(ClientError, match="absent.json"):
        sdk.refresh(name, absent)
    jobs = [["RefreshCompleted", str(source)], ["RefreshFailed", str(absent)]]
    assert sorted(sdk("jobs", collection=name)) == jobs
    assert sdk("count", collection=name, filter="") == 18


@pytest.mark.parametrize("started", ["node"], indirect=True)
def test_a_search_iterator_stays_on_its_version(sdk, name, tmp_path):
    bucket = bucket_with(tmp_path, range(6))
    sdk.open(name, bucket.snapshot())
    bucket.add_l0([(4, at(1))])
    between = {"collection": name, "source": str(bucket.snapshot()), "spec": SPEC}
    near = {"collection": name, "vectors": [ORIGIN], "fields": ["id"]}
    pages = sdk("search_pages", **near, batch=3, refresh=between)
    assert [column(hit["row"] for hit in page) for page in pages] == [[0, 1, 2], [3, 4, 5]]
    assert sdk("count", collection=name, filter="") == 5


@pytest.mark.parametrize("started", ["node"], indirect=True)
def test_an_indexs_state(sdk, name, small):
    sdk.open(name, small[1])
    wait_until(lambda: sdk("index", collection=name, name="")[0] != "InProgress")
    assert sdk("index", collection=name, name="") == ["Finished", "20", "20"]
    with pytest.raises(ClientError, match="index not found"):
        sdk("index", collection=name, name="absent")
    create_index(sdk.pymilvus, name, "tag", "INVERTED", index_name="by_tag")
    assert sdk("index", collection=name, name="by_tag")[2] == "20"
    with pytest.raises(ClientError, match="multiple indexes"):
        sdk("index", collection=name, name="")


def test_struct_arrays(sdk, serve, tmp_path):
    params = {"max_length": 9, "max_capacity": 4}
    label = Field(110, "parts[label]", "Array", element="VarChar", params=params)
    size = Field(111, "parts[size]", "Array", element="Int32", params={"max_capacity": 4})
    bucket = Bucket(tmp_path, [*FIELDS, label, size])
    bucket.add_segment(rows([0, 1]) | {label.name: [["a", "b"], ["c"]], size.name: [[1, 2], [3]]})
    sdk.connect(serve(bucket.snapshot()))
    # Go gives a list for each member, and Node.js an object for each element.
    expected = [{"label": ["a", "b"], "size": [1, 2]}, {"label": ["c"], "size": [3]}]
    if sdk.language == "node":
        expected = [
            [{"label": x, "size": n} for x, n in zip(*row.values(), strict=True)]
            for row in expected
        ]
    reading = {"collection": "docs", "fields": ["id", "parts"]}
    assert [row["parts"] for row in sdk("query", **reading, filter="id >= 0")] == expected
    (hits,) = sdk("search", **reading, vectors=[ORIGIN], limit=2)
    assert [hit["row"]["parts"] for hit in hits] == expected


def test_the_go_driver_is_formatted():
    command = [installed("go") / "gofmt", "-d", SOURCES / "go"]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert (result.stdout, result.returncode) == ("", 0)


def test_the_node_driver_is_formatted():
    prettier = installed("node") / "node_modules" / ".bin" / "prettier"
    assert subprocess.run([prettier, "--check", SOURCES / "node" / "driver.js"]).returncode == 0
