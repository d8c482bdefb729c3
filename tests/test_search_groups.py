"""Searches whose hits are grouped, ordered by fields, or sorted into buckets."""

import json

import numpy as np
import pytest
from pymilvus import DataType, SearchAggregation, TopHits
from pymilvus.client.prepare import Prepare

from support.common import FIELDS, refused, rows, stub
from support.server import open_collection
from support.shop import flat, groups_of, iso, nearest, ordered, score, value_of
from support.snapshots import Bucket

QUERIES = [[0, 1, 0, -1], [70, 2, 2, 2], [-99, 0, 0, 0]]


def search(client, name="unique", **options):
    found = client.search(name, QUERIES, anns_field="look", output_fields=["serial"], **options)
    return [[(hit["entity"]["serial"], hit["distance"]) for hit in hits] for hits in found]


def expect(shop, arrange):
    arranged = [arrange(nearest(shop.rows, "look", query)) for query in QUERIES]
    return [[(row["serial"], cost) for row, cost in hits] for hits in arranged]


@pytest.mark.parametrize(
    "names", [["shelf"], ["brand"], ["sold", "added"], ["id"], ['meta["a,b:c"]']]
)
@pytest.mark.parametrize(
    ("limit", "offset", "size"), [(1, 0, 1), (5, 2, 3), (30, 0, 2), (3, 0, 400)]
)
def test_each_group_has_its_best_hits(shop_client, shops, names, limit, offset, size):
    grouping = {"group_by_fields": names} if names[1:] else {"group_by_field": names[0]}
    assert search(shop_client, limit=limit, offset=offset, group_size=size, **grouping) == expect(
        shops["unique"], lambda hits: flat(groups_of(hits, names, size)[offset : offset + limit])
    )


def test_groups_under_a_filter(shop_client, shops):
    def arrange(hits):
        return flat(groups_of([h for h in hits if h[0]["weight"] < 0.5], ["shelf"], 4)[:9])

    options = {"group_by_field": "shelf", "group_size": 4, "strict_group_size": True}
    assert search(shop_client, limit=9, filter="weight < 0.5", **options) == expect(
        shops["unique"], arrange
    )


def test_a_key_is_in_one_group_only(client, name, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(range(300), "a"))
    bucket.add_segment({**rows([0, 1, 500], "b"), "vec": [[x, 9, 9, 9] for x in (0, 1, 500)]})
    open_collection(client, name, bucket.snapshot(), FIELDS)
    (hits,) = client.search(
        name, QUERIES[:1], limit=2, group_by_field="tag", group_size=2, output_fields=["tag"]
    )
    assert [(hit["id"], hit["entity"]["tag"]) for hit in hits] == [(0, "a"), (1, "a"), (500, "b")]


@pytest.mark.parametrize("names", [["shelf"], ["brand", "sold"]])
@pytest.mark.parametrize("most", [0.2, 9])
def test_a_key_counts_by_its_best_copy_that_finds_room(shop_client, shops, names, most):
    rows_left, expected = [row for row in shops["copies"].rows if row["weight"] < most], []
    for query in QUERIES:
        hits, taken = [(row, score("look", query, row)) for row in rows_left], []
        for hit in sorted(hits, key=lambda h: (h[1], h[0]["id"], -h[0]["serial"])):
            groups = groups_of([*taken, hit], names, None)
            fits = len(groups) <= 9 and all(len(group) <= 4 for group in groups)
            taken += [hit] * (fits and all(row["id"] != hit[0]["id"] for row, _ in taken))
        expected.append([(row["serial"], s) for row, s in flat(groups_of(taken, names, None))])
    options = {"group_by_fields": names, "group_size": 4, "filter": f"weight < {most}"}
    assert search(shop_client, "copies", limit=9, **options) == expected


def group_column(client, **options):
    """pymilvus does not show it, but other clients do."""
    request = Prepare.search_requests_with_expr("unique", "look", {}, 40, QUERIES[:1], **options)
    reply = stub(client).Search(request)
    assert list(reply.results.group_by_field_values) == [reply.results.group_by_field_value], (
        reply.status
    )
    column = reply.results.group_by_field_value
    values = getattr(column.scalars, column.scalars.WhichOneof("data")).data
    return [
        value if valid else None for value, valid in zip(values, column.valid_data, strict=True)
    ]


def test_the_reply_names_each_hits_group(shop_client, shops):
    hits = nearest(shops["unique"].rows, "look", QUERIES[0])

    def leaders(name):
        return [value_of(group[0][0], name) for group in groups_of(hits, [name], 1)]

    assert group_column(shop_client, group_by_field="brand") == leaders("brand")
    assert group_column(shop_client, group_by_field="shelf") == leaders("shelf")
    assert group_column(shop_client, group_by_field="added") == [*map(iso, leaders("added"))]
    path = {"group_by_field": "meta", "json_path": 'meta["a,b:c"]'}
    assert [text and json.loads(text) for text in group_column(shop_client, **path)] == leaders(
        path["json_path"]
    )
    assert set(group_column(shop_client, **path, json_type=DataType.INT8)) == {None, -1, 1}
    with refused(1100, "strict_cast: a value of meta"):
        search(shop_client, **path, json_type=DataType.VARCHAR, strict_cast=True)


def test_an_order_sorts_the_hits_that_were_found(shop_client, shops):
    specs = [("sold", True, True), ('meta["size"]', False, False)]
    order = [{"field": "sold", "order": "desc"}, {"field": 'meta["size"]'}]
    assert search(shop_client, "copies", limit=30, offset=4, order_by_fields=order) == expect(
        shops["copies"], lambda hits: ordered(hits[4:34], specs, lambda hit: hit[0])
    )
    assert search(
        shop_client, limit=6, group_by_field="brand", group_size=3, order_by_fields=order
    ) == expect(
        shops["unique"],
        lambda hits: flat(
            ordered(groups_of(hits, ["brand"], 3)[:6], specs, lambda group: group[0][0])
        ),
    )


def test_buckets(shop_client, shops):
    inner = SearchAggregation(
        ["sold"], 2, order=[{"_key": "desc"}], top_hits=TopHits(3, [{"weight": "asc"}])
    )
    metrics = {
        "mass": {"sum": "weight"},
        "n": {"count": "*"},
        "best": {"min": "_score"},
        "last": {"max": "added"},
    }
    outer = SearchAggregation(
        ["brand"], 3, metrics, [{"_count": "desc"}, {"mass": "asc"}], sub_aggregation=inner
    )
    found = shop_client.search(
        "unique",
        QUERIES,
        anns_field="look",
        output_fields=["brand", "price"],
        search_aggregation=outer,
    )
    assert [len(hits) for hits in found] == [0, 0, 0]
    for query, buckets in zip(QUERIES, found.agg_buckets, strict=True):
        every = nearest(shops["unique"].rows, "look", query)
        pool = {row["serial"] for row, _ in flat(groups_of(every, ["brand", "sold"], 3)[:6])}
        groups = groups_of([hit for hit in every if hit[0]["serial"] in pool], ["brand"], None)
        groups.sort(key=lambda hits: (-len(hits), sum(row["weight"] for row, _ in hits)))
        for bucket, hits in zip(buckets, groups[:3], strict=True):
            assert (bucket.key, bucket.count) == (
                [{"field_name": "brand", "field_id": 102, "value": hits[0][0]["brand"]}],
                len(hits),
            )
            assert bucket.metrics == {
                "mass": sum(row["weight"] for row, _ in hits),
                "n": len(hits),
                "best": hits[0][1],
                "last": iso(
                    max((row["added"] for row, _ in hits if row["added"] is not None), default=None)
                ),
            }
            parts = ordered(
                groups_of(hits, ["sold"], None), [("sold", True, False)], lambda part: part[0][0]
            )
            for child, part in zip(bucket.sub_groups, parts[:2], strict=True):
                assert child.key[0]["value"] == part[0][0]["sold"]
                assert [
                    (hit.pk, np.float32(hit.score), hit.fields.get("price")) for hit in child.hits
                ] == [
                    (row["id"], cost, row["price"])
                    for row, cost in sorted(part, key=lambda hit: hit[0]["weight"])
                ]


def test_combinations_that_are_refused(shop_client):
    def buckets(*arguments, **options):
        return {"search_aggregation": SearchAggregation(*arguments, **options)}

    for code, fragment, options in [
        (1700, "field not found[field=nope]", {"group_by_field": "nope"}),
        (1100, "the type Float is not supported", {"group_by_field": "weight"}),
        (1100, "no radius", {"group_by_field": "brand", "search_params": {"radius": 9}}),
        (1100, "group_size [0] is invalid", {"group_by_field": "brand", "group_size": 0}),
        (1102, "hits in all", {"group_by_field": "brand", "group_size": 16384, "limit": 16384}),
        (
            1100,
            "json_path must be a path in",
            {"group_by_field": "brand", "json_path": 'meta["size"]'},
        ),
        (1100, "search parameter radios is not supported", {"search_params": {"radios": 9}}),
        (1100, "search option time_fields is not supported", {"time_fields": "year"}),
        (1100, "group_size needs a field", {"group_size": 2}),
        (1100, "json_type needs JSON", {"group_by_field": "shelf", "json_type": DataType.INT8}),
        (
            1100,
            "the offset belongs beside",
            {"offset": 1, "search_params": {"params": {"offset": 5}}},
        ),
        (1100, "takes no offset", {**buckets(["brand"], 1), "offset": 1}),
        (1100, "JSON, as in meta", buckets(["meta"], 1)),
        (
            1100,
            "at most 16384",
            buckets(["brand"], 200, sub_aggregation=SearchAggregation(["id"], 200)),
        ),
        (
            1100,
            "by brand twice",
            buckets(["brand"], 2, sub_aggregation=SearchAggregation(["brand"], 2)),
        ),
        (1100, "metric x: it does not take", buckets(["brand"], 1, {"x": {"avg": "brand"}})),
    ]:
        with refused(code, fragment):
            search(shop_client, **options)
    with refused(1100, "a search iterator takes no groups"):
        shop_client.search_iterator(
            "unique", QUERIES[:1], anns_field="look", group_by_field="brand"
        )
