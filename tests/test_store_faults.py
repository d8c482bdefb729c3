"""Object stores that fail, stall, redirect and change."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.common import error_of, records, refused, rows
from support.processes import wait_until
from support.proxy import RESET, SHORT_BODY, STALL, Proxy, error, reply
from support.remote import Remote


def first_tries_get(fault, tries=1):
    seen = Counter()

    def decide(request):
        seen[key := (request.target, request.header("range"))] += 1
        return fault if seen[key] <= tries else None

    return decide


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "InternalError"),
        error(503, "SlowDown"),
        reply(429),
        error(400, "RequestTimeout"),
        RESET,
        SHORT_BODY,
    ],
    ids=["500", "503", "429", "400", RESET, SHORT_BODY],
)
def test_every_request_is_tried_again(remote, fault):
    remote.proxy.fault = first_tries_get(fault)
    found = records("query", remote.source, env=remote.env())
    assert [row["vec"][0] for row in found] == [key for key in range(20) if key not in (3, 12)]


def test_a_stall_is_cut_off_and_tried_again(remote):
    stalls = iter([STALL])
    remote.proxy.fault = lambda _: next(stalls, None)
    assert remote.count("--store-timeout", 0.5) == 18


def test_tries_are_bounded_and_spaced_out(remote):
    times = []
    remote.proxy.fault = lambda _: times.append(time.monotonic()) or error(503, "SlowDown")
    assert "503 SlowDown, after 6 tries" in error_of("count", remote.source, env=remote.env())
    assert len(times) == 6
    assert times[5] - times[4] >= 0.8


def test_a_stalled_store_does_not_keep_the_server_from_stopping(remote, serve):
    server = serve(*remote.allow)
    remote.declare(client := server.client(), "docs")
    remote.proxy.fault = lambda _: STALL
    remote.proxy.take_requests()
    client.refresh_external_collection("docs")
    wait_until(lambda: remote.proxy.requests)
    server.stop()
    assert len(remote.proxy.requests) == 1


def test_each_cause_has_its_own_message(remote):
    def message(source=remote.source, **variables):
        return error_of("count", source, env=remote.env(**variables))

    assert "does not know the access key ID" in message(AWS_ACCESS_KEY_ID="nobody")
    assert "secret key or signature is wrong" in message(AWS_SECRET_ACCESS_KEY="wrong")
    assert "no credentials were given or found" in message(keys=False)
    assert "bucket not found: absent" in message(f"s3://absent/{remote.key}")
    assert "other.json: no such object" in message(f"s3://{remote.bucket}/other.json")
    key = remote.key_of(remote.local.segments[0].data_files[0])
    remote.minio.s3.delete_object(Bucket=remote.bucket, Key=key)
    assert f"{key}: no such object" in message()
    remote.proxy.fault = lambda _: error(
        403, "RequestTimeTooSkewed", Date="Mon, 01 Jan 2024 00:00:00 GMT"
    )
    assert "clock is skewed" in message()


def test_the_wrong_region_is_corrected_once(remote):
    assert remote.count(AWS_REGION="us-west-2") == 18
    regions = Counter(r.header("authorization").split("/")[2] for r in remote.proxy.requests)
    assert regions["us-west-2"] == 1

    moved = error(301, "PermanentRedirect", x_amz_bucket_region="eu-west-1")
    remote.proxy.fault = lambda r: moved if "/us-west-2/" in r.header("authorization") else None
    assert remote.count(AWS_REGION="us-west-2") == 18


def test_a_redirect_to_another_server_is_not_followed(remote):
    with Proxy(remote.minio.port) as other:
        remote.proxy.fault = lambda request: reply(307, Location=other.url + request.target)
        assert "redirects are not followed" in error_of("count", remote.source, env=remote.env())
        assert other.connections == 0


@pytest.mark.parametrize("honours_conditions", [True, False])
def test_an_object_replaced_midway_is_an_error(minio, proxy, small, tmp_path, honours_conditions):
    remote = Remote(minio, proxy, tmp_path / "cache", *small, public=True)
    path = remote.local.segments[0].data_files[0]

    def replace(request):
        if request.header("if-match") and request.target.endswith(path.name):
            content = b"PAR2" + path.read_bytes()[4:]
            minio.s3.put_object(Bucket=remote.bucket, Key=remote.key_of(path), Body=content)
            if not honours_conditions:
                request.head = request.head.replace("If-Match", "X-Ignored").replace(
                    "if-match", "x-ignored"
                )

    proxy.fault = replace
    assert "it was replaced" in error_of("count", remote.source, env=remote.env(keys=False))


def test_a_collection_that_reads_on_demand_notices_a_replaced_object(remote, serve):
    client = serve(*remote.allow, "--memory", 400, "--cache-size", 0).client()
    remote.open(client, "docs")
    path = remote.local.segments[0].data_files[1]
    other = remote.local.add_segment(rows(range(10), "v2")).data_files[1]
    remote.minio.s3.put_object(
        Bucket=remote.bucket, Key=remote.key_of(path), Body=other.read_bytes()
    )
    with refused(1009, path.name, "it was replaced"):
        client.query("docs", "id == 1", ["tag"])


def test_a_stalled_store_holds_up_no_other(remote, serve, small):
    server = serve(f"local={small[1]}", *remote.allow, "--memory", 700, "--cache-size", 0)
    remote.open(client := server.client(), "docs")
    remote.proxy.fault = lambda _: STALL
    remote.proxy.take_requests()
    with ThreadPoolExecutor(1) as threads:
        threads.submit(client.query, "docs", 'tag == "v1"', timeout=30)
        wait_until(lambda: remote.proxy.requests)
        try:
            assert len(client.query("local", 'tag == "v1"', timeout=10)) == 18
        finally:
            server.stop()


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("<html><body>Back soon</body></html>", "not a listing"),
        ("<Error><Code>InternalError</Code></Error>", "not a listing"),
        ("<ListBucketResult><Contents>", "not valid XML"),
        ("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "its next page"),
    ],
)
def test_a_folder_with_a_faulty_listing_is_not_empty(minio, proxy, tmp_path, page, cause):
    for name in "ab":
        (tmp_path / "lake" / name).mkdir(parents=True)
        pq.write_table(pa.table({"id": [1]}), tmp_path / "lake" / name / "0.parquet")
    folder = tmp_path / "lake"
    remote = Remote(minio, proxy, tmp_path / "cache", SimpleNamespace(folder=folder), folder / "a")
    remote.source = f"s3://{remote.bucket}"
    assert remote.count() == 2
    proxy.fault = lambda request: reply(200, page) if "prefix=b" in request.target else None
    assert cause in error_of("count", remote.source, env=remote.env())
