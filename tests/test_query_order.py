"""Queries that are ordered by fields."""

import math

import pytest

from support.common import FIELDS, INT_KEY, refused, rows
from support.encodings import Field
from support.server import open_collection
from support.shop import newest, ordered
from support.snapshots import Bucket, at

ORDERS = {
    "price": [("price", False, False)],
    "price:desc": [("price", True, True)],
    "brand:desc:nulls_last,shelf:asc:nulls_first": [("brand", True, False), ("shelf", False, True)],
    "sold, weight : DESC": [("sold", False, False), ("weight", True, True)],
    "added:desc,id:desc": [("added", True, True), ("id", True, True)],
    'meta["a,b:c"]': [('meta["a,b:c"]', False, False)],
    'meta["a,b:c"]:desc:nulls_last': [('meta["a,b:c"]', True, False)],
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_come_in_order(shop_client, shops, order):
    for text, keeps in {"": lambda _: True, "weight < 3": lambda row: row["weight"] < 3}.items():
        expected = ordered(newest(filter(keeps, shops["copies"].rows)), ORDERS[order])
        for offset, limit in [(0, 1), (5, 40), (0, 16384), (5000, 3)]:
            found = shop_client.query(
                "copies", text, ["serial"], limit=limit, offset=offset, order_by=[order]
            )
            assert [row["serial"] for row in found] == [
                row["serial"] for row in expected[offset : offset + limit]
            ]


def test_older_copies_that_sort_first_do_not_use_up_the_limit(client, name, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(range(500), "a"), at(0))
    bucket.add_segment(rows(range(1, 500), "b"), at(1))
    open_collection(client, name, bucket.snapshot(), FIELDS)

    def first(text):
        found = client.query(name, text, ["tag"], limit=3, order_by=[{"field": "tag"}])
        return [(row["id"], row["tag"]) for row in found]

    assert first("") == [(0, "a"), (1, "b"), (2, "b")]
    assert first('tag == "a" or id == 1') == [(0, "a"), (2, "a"), (3, "a")]


def test_nan_is_the_largest_and_the_zeros_are_equal(client, name, tmp_path, virtual):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "x", "Double")])
    bucket.add_segment({"id": range(6), "x": [-math.nan, math.inf, 0.0, -0.0, -math.inf, -1e-300]})
    open_collection(client, name, bucket.snapshot(), bucket.fields, virtual)
    assert [row["id"] for row in client.query(name, "", ["id"], limit=9, order_by="x")] == [
        4,
        5,
        2,
        3,
        1,
        0,
    ]


def test_orders_that_are_refused(shop_client):
    for code, fragment, options in [
        (1100, "needs a limit", {"order_by": "price", "limit": None}),
        (1700, "field not found[field=nope]", {"order_by": "nope"}),
        (1100, "look is a vector", {"order_by": "look"}),
        (1100, "is not field[:asc|desc", {"order_by": "price:up"}),
        (1100, "is not field[:asc|desc", {"order_by": "price:asc:nulls"}),
        (1100, "only a field or a path", {"order_by": 'meta["a"] + 1'}),
        (1102, "at most 32", {"order_by": ["price"] * 33}),
    ]:
        with refused(code, fragment):
            shop_client.query("unique", "id > 0", **{"limit": 1, **options})
    with refused(1100, "an iterator takes no"):
        shop_client.query_iterator("unique", order_by="price")
