"""Loads that take long, and calls that meet them."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

from pymilvus import MilvusException

from support.common import FIELDS, bucket_with, count, refused
from support.processes import wait_until
from support.server import open_collection


def start_slow_load(serve, faults, tmp_path):
    client = serve(env=faults.env).client()
    open_collection(client, "docs", bucket_with(tmp_path, [1, 2]).snapshot(), FIELDS)
    client.release_collection("docs")
    faults.close_gate()
    client.load_collection("docs", _async=True)
    faults.wait_until_held()
    return client


def test_reads_that_wait_for_a_load_leave_room_for_other_calls(serve, faults, tmp_path):
    client = start_slow_load(serve, faults, tmp_path)

    def read():
        try:
            return count(client, "docs")
        except MilvusException as refusal:
            return refusal.message

    with ThreadPoolExecutor(48) as threads:
        reads = [threads.submit(read) for _ in range(48)]
        deadline = time.monotonic() + 20
        while len(wait(reads, 0.05).done) < 32 and time.monotonic() < deadline:
            pass
        try:
            assert client.list_collections(timeout=10) == ["docs"]
        finally:
            faults.open_gate()
    answers = [read.result() for read in reads]
    assert answers.count(2) == 16
    assert all("still loading" in answer for answer in answers if answer != 2)


def test_an_index_cannot_be_dropped_under_a_load(serve, faults, tmp_path):
    client = start_slow_load(serve, faults, tmp_path)
    with refused(1100, "release it first"):
        client.drop_index("docs", "vec")


def test_the_load_state_that_a_race_leaves_is_the_stored_one(serve, tmp_path):
    server = serve()
    client, source = server.client(), bucket_with(tmp_path, [1]).snapshot()
    names = [open_collection(client, f"c{number}", source, FIELDS) for number in range(20)]
    with ThreadPoolExecutor(2) as threads:
        for name in names:
            release = threads.submit(client.release_collection, name)
            threads.submit(client.load_collection, name, _async=True).result()
            release.result()

    def settled(client):
        def states():
            return [client.get_load_state(name)["state"].name for name in names]

        wait_until(lambda: "Loading" not in states())
        return states()

    before = settled(client)
    server.stop()
    assert settled(serve().client()) == before
