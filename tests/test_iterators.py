"""An iterator reads one version of a collection, and gives each row once."""

import time

import pytest

from support.common import FIELDS, bucket_with, refused, rows
from support.server import open_collection, refresh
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
