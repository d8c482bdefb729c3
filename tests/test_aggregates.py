"""count, sum, avg, min and max in queries, with and without groups."""

import math
import random
from fractions import Fraction

import pytest

from support.common import INT_KEY, TAG, refused
from support.encodings import Field
from support.server import open_collection
from support.shop import groups_of, iso, ordered, value_of
from support.snapshots import Bucket

OPERATIONS = {"sum": sum, "avg": lambda values: sum(values) / len(values), "min": min, "max": max}
NUMERIC = [
    f"{op}({field})" for op in ["count", *OPERATIONS] for field in ("shelf", "price", "weight")
]
AGGREGATES = ["count(*)", "count(meta)", "min(brand)", "max(brand)", "max(added)", *NUMERIC]


def aggregate(name, rows):
    op, field = name[:-1].split("(")
    values = [1 if field == "*" else row[field] for row in rows]
    values = [value for value in values if value is not None]
    result = len(values) if op == "count" else OPERATIONS[op](values) if values else None
    return iso(result) if field == "added" else result


@pytest.mark.parametrize("limit", [9, 1, -1])
def test_aggregates_count_every_copy_and_skip_nulls(shop_client, shops, limit):
    rows = [row for row in shops["copies"].rows if row["weight"] < limit]
    found = shop_client.query("copies", f"weight < {limit}", AGGREGATES)
    assert list(found) == [{name: aggregate(name, rows) for name in AGGREGATES}]


@pytest.mark.parametrize(
    "names", [["brand"], ["sold", "shelf"], ["added"], ["id"], ['meta["size"]']]
)
def test_groups_come_by_ascending_key(shop_client, shops, names):
    rows = ordered(shops["copies"].rows, [(name, False, False) for name in names])
    expected = []
    for group in groups_of([(row,) for row in rows], names, None):
        members = [row for (row,) in group]
        keys = {name: value_of(members[0], name) for name in names}
        keys |= {"added": iso(keys["added"])} if "added" in keys else {}
        expected.append(keys | {name: aggregate(name, members) for name in AGGREGATES})
    assert (
        list(shop_client.query("copies", "", AGGREGATES + names, group_by_fields=names)) == expected
    )


def test_groups_take_an_order_a_limit_and_no_aggregate(shop_client, shops):
    pairs = {(row["sold"], row["shelf"]) for row in shops["copies"].rows}
    specs = [("shelf", True, False), ("sold", False, False)]
    expected = ordered([{"sold": sold, "shelf": shelf} for sold, shelf in pairs], specs)
    options = {"group_by_fields": ["sold", "shelf"], "order_by": "shelf:desc:nulls_last"}
    found = shop_client.query("copies", "", ["shelf", "sold"], limit=9, offset=2, **options)
    assert list(found) == expected[2:11]
    assert list(shop_client.query("copies", "id < 0", ["count(*)"], group_by_fields=["sold"])) == []


def test_json_groups_take_an_order(shop_client):
    path = 'meta["a,b:c"]'
    plain = list(shop_client.query("unique", "", group_by_fields=[path]))
    assert [row[path] for row in plain[-5:]] == ["1", "a", [1], {"a": 1}, None]
    for order, expected in {"asc": plain, "desc": plain[::-1]}.items():
        options = {"group_by_fields": [path], "order_by": f"{path}:{order}", "limit": 99}
        assert list(shop_client.query("unique", "", **options)) == expected


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_a_limit_allows_any_number_of_groups(client, name, tmp_path, order):
    """With 1,000 aggregates 4,194 are held, so groups are dropped, and come back, many times."""
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "n", "Int64"), TAG])
    groups = 15_000
    shuffled = random.Random(5).sample(range(3 * groups), 3 * groups)
    for keys in (shuffled[first::5] for first in range(5)):
        tags = [str(key) for key in keys]
        bucket.add_segment({"id": keys, "n": [key % groups for key in keys], "tag": tags})
    open_collection(client, name, bucket.snapshot(), bucket.fields)

    def query(condition, **options):
        names = ["n", "sum(id)", "max(tag)", *["count(*)"] * 998]
        return list(client.query(name, condition, names, group_by_fields=["n"], **options))

    def expected(n):
        keys = range(n, 3 * groups, groups)
        return {"n": n, "sum(id)": sum(keys), "max(tag)": max(map(str, keys)), "count(*)": 3}

    wanted = sorted(range(groups), reverse=order == "desc")[4100:4194]
    assert query("", order_by=f"n:{order}", offset=4100, limit=94) == list(map(expected, wanted))
    assert query("n < 4194", offset=4193, limit=2) == [expected(4193)]
    with refused(1102, "more than 4194 groups"):
        query("n < 4195", offset=4193, limit=2)


def test_sums_lose_nothing(client, name, tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "n", "Int64"), Field(102, "x", "Double")])
    whole, reals = [2**63 - 1, 2**63 - 1, -(2**63), 2**53 + 1 - 2**63], [1e16, 1.0, -1e16, 0.1]
    bucket.add_segment({"id": range(4), "n": whole, "x": reals})
    bucket.add_segment({"id": [4, 5], "n": [0, 0], "x": [math.inf, math.nan]})
    open_collection(client, name, bucket.snapshot(), bucket.fields)
    assert list(client.query(name, "id < 4", ["SUM( n )", "sum(x)", "max(n)"])) == [
        {"SUM( n )": sum(whole), "sum(x)": float(sum(map(Fraction, reals))), "max(n)": 2**63 - 1}
    ]
    assert client.query(name, "id < 2", ["avg(n)"])[0]["avg(n)"] == 2.0**63
    assert client.query(name, "id < 5", ["sum(x)"])[0]["sum(x)"] == math.inf
    (extremes,) = client.query(name, "", ["min(x)", "max(x)"])
    assert extremes["min(x)"] == -1e16 and math.isnan(extremes["max(x)"])
    with refused(1100, "the sum of n overflows an Int64"):
        client.query(name, "id < 2", ["sum(n)"])


def test_aggregates_that_are_refused(shop_client):
    by_brand = {"group_by_fields": ["brand"]}
    for code, fragment, fields, options in [
        (1100, "median(price): the aggregates are", ["median(price)"], {}),
        (1100, "does not take the VarChar field brand", ["sum(brand)"], {}),
        (1100, "only count takes *", ["max(*)"], {}),
        (1100, "field nope not exist", ["min(nope)"], {}),
        (1100, "price is neither an aggregate", ["price", "count(*)"], by_brand),
        (1100, "id is neither an aggregate", ["id", "count(*)"], {}),
        (1100, "pagination", ["count(*)"], {"limit": 1}),
        (
            1100,
            "not one of the fields to group by",
            ["count(*)"],
            {**by_brand, "order_by": "id", "limit": 1},
        ),
        (1100, "the type Double is not supported", ["count(*)"], {"group_by_fields": ["price"]}),
        (1100, "by brand twice", ["count(*)"], {"group_by_fields": ["brand", "brand"]}),
        (1700, "field not found", ["count(*)"], {"group_by_fields": ["nope"]}),
    ]:
        with refused(code, fragment):
            shop_client.query("unique", "", fields, **options)
