"""Statistics, scalar indexes and the key index spare reading rows, and never change an answer."""

import random
import struct
import time
from functools import partial

import pytest

from support import filter_oracle as oracle
from support import server
from support.common import FIELDS, INT_KEY, TEXT_KEY, bucket_with, count, refused, rows
from support.encodings import Field
from support.processes import wait_until
from support.server import open_collection, refresh
from support.snapshots import Bucket, at

create_index = partial(server.create_index, wait=True)


def random_collection(folder, generator):
    """Each segment is sorted by another field, so that the bounds of its row groups differ."""
    fields = [INT_KEY]
    for name, kind in [*oracle.TYPES.items(), *oracle.ARRAYS.items()][1:]:
        element = oracle.TYPES[kind] if name in oracle.ARRAYS else None
        params = {"max_length": 99} if "VarChar" in (kind, element) else {}
        params |= {"max_capacity": 9} if element else {}
        fields.append(
            Field(
                100 + len(fields),
                name,
                "Array" if element else kind,
                nullable=True,
                element=element,
                params=params,
            )
        )

    def stored(name, value):
        if value is None or name not in ("j", "t", "t2"):
            return value
        return (
            generator.encode(name, value).encode() if name == "j" else generator.encode(name, value)
        )

    bucket, keys = Bucket(folder, fields), ["i8", "i64", "f32", "f64", "s", "t"]
    for number, key in enumerate(keys):
        part = sorted(
            generator.rows[number :: len(keys)],
            key=lambda r, k=key: (1,) if r[k] is None or r[k] != r[k] else (0, r[k]),
        )
        bucket.add_segment(
            {f.name: [stored(f.name, r[f.name]) for r in part] for f in fields}, row_group_size=13
        )
    return bucket


@pytest.mark.parametrize("mode", ["statistics", "indexes", "from the source"])
def test_random_filters(serve, tmp_path, mode):
    generator = oracle.Generator(11, 900)
    bucket = random_collection(tmp_path, generator)
    client = serve("--memory", 16_000 if mode == "from the source" else 2**30).client()
    open_collection(client, "docs", bucket.snapshot(), bucket.fields)
    if mode == "indexes":
        for field in bucket.fields:
            create_index(client, "docs", field.name, *["NGRAM"] * (field.name == "s2"))
        for number, key in enumerate(oracle.KEYS):
            path = f"j[{oracle.literal(key)}]"
            create_index(
                client,
                "docs",
                "j",
                "INVERTED",
                index_name=f"v{number}",
                json_path=path,
                json_cast_type="double",
            )
            create_index(
                client,
                "docs",
                "j",
                "NGRAM",
                index_name=f"g{number}",
                json_path=path,
                json_cast_type="varchar",
            )
    for number in range(400 if mode == "from the source" else 900):
        text, meaning = generator.filter(max(0, number % 5 - 2))
        found = [row["id"] for row in client.query("docs", text, ["id"])]
        assert found == [row["id"] for row in generator.rows if meaning(row)], text


ROWS, GROUP = 4000, 100
WIDE = [
    INT_KEY,
    Field(101, "rising", "Double"),
    Field(102, "n", "Int32"),
    Field(103, "word", "VarChar", params={"max_length": 64}),
    Field(104, "tags", "Array", element="Int64", params={"max_capacity": 4}),
    Field(105, "meta", "JSON"),
    Field(106, "place", "Geometry"),
    Field(107, "body", "VarChar", params={"max_length": 9000}),
]


@pytest.fixture
def wide(serve, faults, tmp_path):
    """`body` does not fit in memory, so its reads show which rows a filter had to look at."""
    numbers = random.Random(1).sample(range(ROWS), ROWS)
    bucket = Bucket(tmp_path, WIDE)
    columns = {
        "id": range(ROWS),
        "rising": [row / 2 for row in range(ROWS)],
        "n": numbers,
        "word": [f"w{n:04}x" for n in numbers],
        "tags": [[n, -1] for n in numbers],
        "meta": [{"n": n, "list": [str(n)]} for n in numbers],
        "place": [struct.pack("<BIdd", 1, 1, n % 100, n // 100 + n % 100 / 100) for n in numbers],
        "body": [f"{row:04}" + "." * 4000 for row in range(ROWS)],
    }
    bucket.add_segment(columns, row_group_size=GROUP)
    client = serve("--memory", 12 << 20, env=faults.env).client()
    open_collection(client, "docs", bucket.snapshot(), WIDE)

    def look(text):
        """The matching keys, and the row groups that were read."""
        faults.take_reads()
        found = client.query("docs", f'({text}) and body like "%."', ["id"])
        return [row["id"] for row in found], {group for _, group, _ in faults.take_chunks_read()}

    return client, look, numbers


def test_statistics_skip_row_groups(wide):
    _, look, _ = wide
    assert look("id >= 3899") == ([*range(3899, ROWS)], {38, 39})
    assert look("id > 3899") == ([*range(3900, ROWS)], {39})
    assert look("rising < 1 or not (rising <= 1999) and id > 3998") == ([0, 1, 3999], {0, 39})
    assert look("rising in [75, 1000.5]") == ([150, 2001], {1, 20})
    assert look('body like "123%"') == ([*range(1230, 1240)], {12})
    assert look("id < 0") == ([], set())


@pytest.mark.parametrize(
    ("field", "kind", "params", "text", "numbers"),
    [
        ("n", "STL_SORT", {}, "n > 1999 and id >= 0 and n <= 2002", [2000, 2001, 2002]),
        ("n", "BITMAP", {}, "n in [1777, 2222]", [1777, 2222]),
        ("word", "TRIE", {}, 'word like "w2000%" or word == "w1999x"', [1999, 2000]),
        ("word", "NGRAM", {"min_gram": 2, "max_gram": 3}, 'word like "%2001x%"', [2001]),
        ("tags", "INVERTED", {}, "array_contains_all(tags, [-1, 7])", [7]),
        ("meta", "INVERTED", {"json_path": 'meta["n"]'}, 'meta["n"] < 1.5', [0, 1]),
        (
            "meta",
            "AUTOINDEX",
            {"json_path": "meta['list']"},
            'json_contains(meta["list"], "5")',
            [5],
        ),
        (
            "place",
            "RTREE",
            {},
            "st_within(place, 'POLYGON ((1.5 3, 3.5 3, 3.5 4, 1.5 4, 1.5 3))')",
            [302, 303],
        ),
        ("place", "RTREE", {}, "st_dwithin(place, 'POINT (7 20.07)', 500)", [2007]),
    ],
)
def test_an_index_finds_the_rows(wide, field, kind, params, text, numbers):
    client, look, stored = wide
    keys = sorted(stored.index(n) for n in numbers)
    found, read = look(text)
    assert found == keys and len(read) > 30
    create_index(client, "docs", field, kind, index_name="fast", **params)
    assert look(text) == (keys, {key // GROUP for key in keys})
    client.drop_index("docs", "fast")
    wait_until(lambda: look(text) == (found, read), 30)


def test_an_index_follows_refreshes(client, name, tmp_path, virtual):
    bucket = bucket_with(tmp_path, range(50))
    rare = bucket.add_segment(rows([50, 51], "rare") | {"tag": ["rare", "x"]})
    open_collection(client, name, bucket.snapshot(), FIELDS, virtual)
    create_index(client, name, "tag")
    deletes = bucket.add_l0([(50, at(1))])
    for segments, expected in [
        (bucket.segments, 0),
        ([s for s in bucket.segments if s is not deletes], 1),
        ([rare, bucket.add_segment(rows([60, 61], "rare"))], 3),
    ][::-1]:
        refresh(client, name, bucket.snapshot([*segments][:3]))
        assert count(client, name, 'tag == "rare"') == expected


def test_an_unnamed_index_is_named_by_its_whole_path(client, name, tmp_path):
    fields = [*FIELDS, Field(105, "meta", "JSON")]
    bucket = Bucket(tmp_path, fields)
    bucket.add_segment(rows([1]) | {"meta": [{}]})
    open_collection(client, name, bucket.snapshot(), fields)
    long = "a" + "é" * 150
    keys = {long + "1": long + "1", long + "2": long + "2", r"\xff\000z": r"\xff\x00z"}
    for key in keys:
        create_index(client, name, "meta", json_path=f'meta["{key}"]["b"]')
    names = client.list_indexes(name, "meta")
    assert sorted(names) == sorted(f"meta/{spelled}/b" for spelled in keys.values())
    for index in names:
        client.drop_index(name, index)
    assert client.list_indexes(name, "meta") == []


def test_indexes_that_are_refused(shop_client):
    for fragment, field, params in [
        ("must be a path in the JSON field", "meta", {"json_path": "brand"}),
        ("NGRAM takes a VarChar", "price", {}),
        ("json_path: cannot parse", "meta", {"json_path": "meta[a"}),
        ("json_cast_function is not supported", "meta", {"json_cast_function": "STRING_TO_DOUBLE"}),
    ]:
        with refused(1100, fragment):
            create_index(shop_client, "unique", field, "NGRAM", **params)


@pytest.mark.parametrize("key", [INT_KEY, TEXT_KEY], ids=["Int64", "VarChar"])
def test_the_key_index_finds_every_copy(client, name, tmp_path, key):
    spell, noise = int if key is INT_KEY else "{}".format, random.Random(2)
    lists = [
        [spell(noise.randrange(-300, 300) << 40) for _ in range(size)]
        for size in (900, 1, 700, 64, 1500)
    ]
    bucket = bucket_with(tmp_path, *lists, fields=[key, *FIELDS[1:]])
    open_collection(client, name, bucket.snapshot(), bucket.fields)
    for segments in (lists, lists[1:]):
        refresh(client, name, bucket.snapshot(bucket.segments[-len(segments) :]))
        for size in (1, 17, 100):
            wanted = list({spell(noise.randrange(-400, 400) << 40) for _ in range(size)})
            copies = [k for keys in segments for k in keys if k in wanted]
            assert count(client, name, f"id in {wanted}") == len(copies)
            assert [row["id"] for row in client.get(name, wanted, ["id"])] == sorted(set(copies))


def test_a_json_path_that_is_used_often_keeps_its_answers(serve, tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "meta", "JSON")])
    bucket.add_segment(
        {"id": range(900), "meta": [{"n": n % 9} if n % 2 else {"n": "x"} for n in range(900)]}
    )
    client = serve().client()
    open_collection(client, "docs", bucket.snapshot(), bucket.fields)
    cases = {
        "> 7": 50,
        "<= 1.5": 100,
        '== "x"': 450,
        'in [3, "x", true]': 500,
        "!= 3": 400,
        '>= ""': 450,
    }
    for _ in range(3):
        assert {test: count(client, "docs", f'meta["n"] {test}') for test in cases} == cases


def test_an_index_that_does_not_fit_is_left_out(serve, tmp_path):
    bucket = Bucket(
        tmp_path, [INT_KEY, Field(101, "a", "Array", element="Int32", params={"max_capacity": 400})]
    )
    bucket.add_segment(
        {"id": range(1000), "a": [range(n * 400, n * 400 + 400) for n in range(1000)]}
    )
    client = serve("--memory", "14M").client()
    open_collection(client, "docs", bucket.snapshot(), bucket.fields)
    create_index(client, "docs", "a")
    assert count(client, "docs", "array_contains(a, 4321)") == 1
    for _ in range(100):  # It is not built again and again.
        assert client.describe_index("docs", "a")["state"] == "Finished"
        time.sleep(0.01)
