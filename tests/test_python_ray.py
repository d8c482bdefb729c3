"""pymtable.ray on a local cluster of two nodes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import shop
from support.common import FIELDS, bucket_with
from support.every_type import snapshot_of_every_type
from support.manual import examples, library_of
from support.package import FOLDER, pymtable
from support.processes import wait_until
from support.proxy import STALL
from support.remote import KEYS
from support.snapshots import Bucket
from support.stores import REGION, SECRET

# isort: split
from support.cluster import ray, two_nodes, workers_running

# isort: split
from pymtable.ray import read, search


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with two_nodes(FOLDER) as running:
        yield running


def rows_of(dataset, key="id"):
    batches = dataset.iter_batches(batch_format="pyarrow", batch_size=None)
    return sorted(pa.concat_tables(batches).to_pylist(), key=lambda row: row[key])


def test_every_type_with_deletes(tmp_path):
    source, expected = snapshot_of_every_type(tmp_path, nullable=True)
    assert rows_of(read(source)) == sorted(expected, key=lambda row: row["id"])


def test_filters_and_fields(shops):
    made = shops["copies"]
    dataset = read(made.source, "weight > {least}", ["serial"], params={"least": np.int8(5)})
    expected = [{"id": r["id"], "serial": r["serial"]} for r in made.rows if r["weight"] > 5]
    assert dataset.schema().names == ["id", "serial"]
    assert rows_of(dataset, "serial") == expected
    assert dataset.count() == len(expected)


def test_selected_columns_are_the_only_ones_read(small):
    bucket, source = small
    for segment in bucket.segments[:2]:
        segment.data_files[2].write_bytes(b"x" * segment.data_files[2].stat().st_size)
    assert read(source).select_columns(["tag"]).take_all() == [{"tag": "v1"}] * 18
    with pytest.raises(pymtable.CorruptData, match="107_"):
        search(source, [0] * 4)


def test_search_equals_the_model_and_one_process(tmp_path):
    made = shop.Shop(tmp_path, segments=20, rows=130)  # Enough for a round of merges on workers.
    queries = np.array([[9, 0, 1, 2], [-20, 3, 3, 0]])
    request = {"field": "look", "metric": "L2", "filter": "weight < 6", "fields": ["serial"]}
    hits = search(made.source, queries, 50, **request)
    light = [row for row in made.rows if row["weight"] < 6]
    assert [tuple(hit.values()) for hit in hits.to_pylist()] == [
        (number, row["id"], distance, row["serial"])
        for number, query in enumerate(queries)
        for row, distance in shop.nearest(light, "look", query)[:50]
    ]
    assert hits == pymtable.open(made.source).search(queries, 50, **request).to_arrow()


def test_a_failed_search_starts_few_tasks_and_cancels_none(tmp_path, monkeypatch):
    """Ray aborts its caller if a task ends just as it is cancelled."""
    bucket, started = bucket_with(tmp_path, *([key] for key in range(30))), []
    for path in (segment.data_files[2] for segment in bucket.segments):
        path.write_bytes(b"x" * path.stat().st_size)
    kind = ray.remote_function.RemoteFunction
    submit = kind._remote
    monkeypatch.setattr(kind, "_remote", lambda *a, **k: started.append(1) or submit(*a, **k))
    monkeypatch.delattr(ray, "cancel")
    with pytest.raises(pymtable.CorruptData):
        search(bucket.snapshot(), [0] * 4)
    assert len(started) == 4  # Two for each CPU.


def test_nothing_to_find(small, tmp_path):
    empty = Bucket(tmp_path / "empty", FIELDS).snapshot()
    assert read(empty).count() == 0
    for hits in (search(empty, [0] * 4), search(small[1], [0] * 4, filter="id < 0")):
        assert (len(hits), hits.column_names) == (0, ["_query", "id", "_distance"])


def test_wrong_requests_fail_on_the_driver(small):
    for call, words in (
        (lambda: read(small[1], "id >"), "expected"),
        (lambda: read(small[1], fields=["nope"]), "nope"),
        (lambda: read(small[1], task_options={"retries": 1}), "retries"),
        (lambda: search(small[1], [0] * 3), "it has 3"),
        (lambda: search(small[1], ["a text"]), "BM25"),
    ):
        with pytest.raises(pymtable.InvalidArgument, match=words) as caught:
            call()
        assert type(caught.value) is pymtable.InvalidArgument


@pytest.fixture
def midway(minio, proxy, tmp_path):
    """Runs a job on six fragments, and causes a failure while tasks wait for the last four."""
    bucket = bucket_with(tmp_path / "bucket", *np.arange(60).reshape(6, 10).tolist())
    key = bucket.snapshot().relative_to(bucket.folder)
    source = f"s3://{minio.upload(bucket.folder)}/{key}"
    spec = {"extfs": {"endpoint_url": proxy.url, "region": REGION, **KEYS}}
    held, stalled = [segment.data_files[2].name for segment in bucket.segments[2:]], []

    def fault(request):
        if request.header("range") == "bytes=0-0" or not request.target.endswith(tuple(held)):
            return None
        stalled.append(request)
        return STALL

    def run(job, cause_failure):
        proxy.fault = fault
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(job, source, spec=spec, cache_size=0, store_timeout=600)
            wait_until(lambda: len(stalled) == 2 or outcome.done())
            proxy.fault = lambda _: None
            cause_failure()
            return outcome.result(timeout=120)

    return run


def kill_workers(cluster, task):
    workers = workers_running(cluster, task)
    assert len(workers) == 2
    for worker in workers:
        os.kill(worker, signal.SIGKILL)


def test_a_read_survives_its_workers(cluster, midway):
    def job(source, **settings):
        return rows_of(read(source, **settings))

    found = midway(job, lambda: kill_workers(cluster, "ReadMtable"))
    assert [row["id"] for row in found] == list(range(60))


def test_a_search_survives_its_workers_and_a_node(cluster, midway):
    def job(source, **settings):
        return search(source, [29.9, 1, 0, -1], 60, metric="L2", **settings)

    def fail():
        kill_workers(cluster, "_search_part")
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

    assert midway(job, fail)["id"].to_pylist() == sorted(range(60), key=lambda k: abs(k - 29.9))
    logs = Path(cluster.head_node.get_logs_dir_path())
    texts = [path.read_bytes() for path in logs.rglob("*") if path.is_file()]
    assert any(b"_search_part" in text for text in texts)
    assert not any(SECRET.encode() in text for text in texts)
    assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}


def test_the_example_in_the_docs(tmp_path):
    source = library_of(tmp_path / "bucket")[0].snapshot()
    names = {"source": source, "queries": np.array([[7, 1, 0, -1]], np.float32)}
    (example,) = examples("python", "ray.md")
    exec(example.text.replace("/shared/out", str(tmp_path / "out")), names)
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == list(range(20, 50))
    assert names["hits"]["title"][0].as_py() == "7"


def test_selected_columns_keep_their_order_and_must_exist(tmp_path):
    dataset = read(library_of(tmp_path)[0].snapshot())
    assert list(dataset.select_columns(["title", "year"]).take(1)[0]) == ["title", "year"]
    with pytest.raises(Exception, match="nope"):
        dataset.select_columns(["year", "nope"]).take(1)
