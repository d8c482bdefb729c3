"""An iterator reads one version of a collection, and gives each row once."""

import asyncio
import time

import pytest
from pymilvus import AnnSearchRequest, AsyncMilvusClient, Collection, RRFRanker, connections

from support.common import FIELDS, bucket_with, refused, rows
from support.server import open_collection, refresh
from support.shop import nearest, newest
from support.snapshots import Bucket, at

ORIGIN = [[0, 1, 0, -1]]


def open_iterator(client, name, kind, batch_size=7, **options):
    if kind == "query":
        return client.query_iterator(name, batch_size, output_fields=["id", "tag"], **options)
    return client.search_iterator(name, ORIGIN, batch_size, output_fields=["id", "tag"], **options)


def page(iterator):
    return [
        (row.get("entity", row)["id"], row.get("entity", row)["tag"]) for row in iterator.next()
    ]


def rest(iterator):
    return [row for rows_of_page in iter(lambda: page(iterator), []) for row in rows_of_page]


@pytest.mark.parametrize("kind", ["query", "search"])
def test_an_iterator_outlasts_refreshes(client, name, tmp_path, virtual, kind):
    bucket = bucket_with(tmp_path, range(0, 15), range(15, 30))
    open_collection(client, name, bucket.snapshot(), FIELDS, virtual)
    iterator = open_iterator(client, name, kind)
    first = page(iterator)
    bucket.add_l0([(9, at(1))])
    refresh(client, name, bucket.snapshot())
    second = page(iterator)
    refresh(client, name, bucket.snapshot([bucket.add_segment(rows(range(5), "v2"))]))
    assert first + second + rest(iterator) == [(key, "v1") for key in range(30)]
    assert rest(open_iterator(client, name, kind)) == [(key, "v2") for key in range(5)]


def test_an_offset_is_skipped_in_the_same_version(client, name, tmp_path):
    open_collection(client, name, bucket_with(tmp_path, range(30)).snapshot(), FIELDS)
    assert [key for key, _ in rest(open_iterator(client, name, "query", offset=25))] == [
        25,
        26,
        27,
        28,
        29,
    ]


def test_ties_and_copies_of_a_key_across_pages(client, name, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment({**rows(range(40), "near"), "vec": ORIGIN * 40})
    bucket.add_segment(rows(range(30, 50), "far"))
    open_collection(client, name, bucket.snapshot(), FIELDS)
    expected = [(key, "near" if key < 40 else "far") for key in range(50)]
    iterator = open_iterator(client, name, "search")
    first = page(iterator)
    # A request whose reply was lost is sent again, and must get the same page.
    place = dict(iterator._params)
    lost = page(iterator)
    iterator._params = place
    assert lost == expected[7:14]
    assert first + rest(iterator) == expected


@pytest.mark.parametrize("kind", ["query", "search"])
def test_an_expired_lease_is_an_error(serve, tmp_path, kind):
    bucket = bucket_with(tmp_path, range(30))
    client = serve("--iterator-timeout", 0.001).client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS)
    iterator = open_iterator(client, "docs", kind, batch_size=1)
    refresh(client, "docs", bucket.snapshot([bucket.add_segment(rows([1], "v2"))]))
    with refused(1100, "iterator has expired"):
        while page(iterator)[0][1] == "v1":
            time.sleep(0.3)


def test_an_iterator_does_not_cross_to_a_new_collection_of_the_name(client, name, tmp_path):
    source = bucket_with(tmp_path, range(30)).snapshot()
    open_collection(client, name, source, FIELDS)
    iterator = open_iterator(client, name, "query")
    client.drop_collection(name)
    open_collection(client, name, source, FIELDS)
    with refused(1100, "no longer"):
        page(iterator)


def pages(iterator):
    return [row for rows_of_page in iter(lambda: list(iterator.next()), []) for row in rows_of_page]


@pytest.mark.parametrize("field", ["look", "text"])
def test_each_row_comes_once_with_the_same_distance(shop_client, shops, field):
    expected = [
        (row["id"], score) for row, score in nearest(shops["copies"].rows, field, ORIGIN[0])
    ]
    (whole,) = shop_client.search("copies", ORIGIN, anns_field=field, limit=16384)
    # The rows fill the pages exactly, so the last one is empty.
    size = next(size for size in range(50, 2000) if len(expected) % size == 0)
    iterator = shop_client.search_iterator("copies", ORIGIN, size, anns_field=field)
    for hits in (whole, pages(iterator)):
        assert [(hit["id"], hit["distance"]) for hit in hits] == expected
    iterator = shop_client.query_iterator("copies", size, output_fields=["serial"])
    assert [row["serial"] for row in pages(iterator)] == [
        row["serial"] for row in newest(shops["copies"].rows)
    ]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("field", "metric"), [("look", "L2"), ("text", "COSINE"), ("words", "IP")])
def test_the_orm(shop_client, shops, field, metric):
    connections.connect("orm", uri=shop_client._config.uri)
    collection, shop = Collection("unique", using="orm"), shops["unique"]
    light = [row for row in shop.rows if row["weight"] < 2]
    query = {1: 1.0, 5: 0.5} if field == "words" else ORIGIN[0]
    hits = pages(
        collection.search_iterator([query], field, {"metric_type": metric}, 37, expr="weight < 2")
    )
    assert [(hit.id, hit.distance) for hit in hits] == [
        (row["id"], s) for row, s in nearest(light, field, query)
    ]
    found = pages(collection.query_iterator(37, expr="weight < 2", offset=40, limit=100))
    assert [row["id"] for row in found] == [row["id"] for row in newest(light)[40:140]]
    connections.disconnect("orm")


def test_the_async_client(shop_client, shops):
    rows, leg = shops["copies"].rows, AnnSearchRequest(ORIGIN, "look", {}, 5)

    async def read():
        async with AsyncMilvusClient(shop_client._config.uri) as client:
            return await asyncio.gather(
                client.search("copies", ORIGIN, anns_field="look", limit=5),
                client.hybrid_search("copies", [leg], RRFRanker(), 5),
                client.get("copies", [11, 12], ["id"]),
                client.query("copies", "", ["count(*)"]),
            )

    plain, hybrid, got, counted = asyncio.run(read())
    best = [row["id"] for row, _ in nearest(rows, "look", ORIGIN[0])[:5]]
    assert [hit["id"] for hit in plain[0]] == [hit["id"] for hit in hybrid[0]] == best
    assert (list(got), list(counted)) == ([{"id": 12}], [{"count(*)": len(rows)}])
