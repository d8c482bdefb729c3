"""Reading from object stores: the same rows, with few requests, through a cache."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from azure.storage.blob import generate_container_sas

from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    bucket_with,
    contents,
    count,
    error_of,
    output,
    records,
    refused,
    rows,
    run,
)
from support.encodings import Field
from support.paths import MTABLE, real_data
from support.proxy import Proxy
from support.remote import KEYS, Remote, spec
from support.server import index_and_load, refresh, schema_for, wait_for
from support.snapshots import Bucket, at
from support.stores import ACCOUNT, ACCOUNT_KEY, REGION, files_under

LIVE = [key for key in range(20) if key not in (3, 12)]
VECTORS = np.random.default_rng(0).standard_normal((12_000, 256), np.float32)


def keys_of(source, *arguments, **options):
    return [row["id"] for row in records("query", source, "--fields", "id", *arguments, **options)]


def test_commands_read_a_bucket(remote):
    env = remote.env()
    assert keys_of(remote.source, env=env) == LIVE
    assert remote.count("--filter", "id < 5") == 4
    hits = records("search", remote.source, "--like", 11, "--limit", 2, env=env)
    assert [hit["id"] for hit in hits] == [11, 10]
    assert "nightly" in output("inspect", remote.source, env=env)
    plain = remote.env(AWS_ENDPOINT_URL=None)
    for source in (remote.client_source, f"{remote.proxy.url}/{remote.bucket}/{remote.key}"):
        assert keys_of(source, env=plain) == LIVE
    assert {request.head.split()[0] for request in remote.proxy.requests} == {"GET"}


def test_snapshots_of_real_writers_read_as_on_disk(minio, proxy, small, tmp_path):
    env = Remote(minio, proxy, tmp_path / "cache", *small).env()
    found = sorted(real_data("").glob("**/snapshots/*/metadata/*.json"))
    compared = 0
    for path in found[:: len(found) // 4 + 1]:
        root, local = path.parents[3], run("query", path, "--format", "jsonl")
        if local.returncode == 0:
            source = f"s3://{minio.upload(root)}/{path.relative_to(root)}"
            assert output("query", source, "--format", "jsonl", env=env) == local.stdout
            compared += 1
    assert compared


@pytest.mark.parametrize("prefix", ["a b/c+d=é%20&e", "snapshots/x"])
def test_keys_with_special_characters(minio, proxy, tmp_path, prefix):
    bucket = bucket_with(tmp_path / "b", [1, 2], root=prefix)
    remote = Remote(minio, proxy, tmp_path / "cache", bucket, bucket.snapshot())
    (listed,) = records("list", f"s3://{remote.bucket}", env=remote.env())
    assert keys_of(listed["source"], env=remote.env()) == [1, 2]
    assert listed["source"] == remote.source


def test_a_collection_in_a_bucket(remote, serve, virtual):
    server = serve(*remote.allow)
    client = server.client()
    remote.open(client, "docs", virtual)
    assert contents(client, "docs") == [(key, "v1") for key in LIVE]

    remote.local.add_l0([(0, at(2))])
    remote.local.add_segment(rows([20], "v2"))
    key = remote.key_of(remote.local.snapshot())
    remote.minio.upload(remote.local.folder, remote.bucket)
    settings = spec(**KEYS, cloud_provider="aws", region=REGION, endpoint_url=remote.proxy.url)
    job = client.refresh_external_collection("docs", f"s3://{remote.bucket}/{key}", settings)
    assert wait_for(client, job).state == "RefreshCompleted"
    server.stop()
    expected = [(key, "v1") for key in LIVE[1:]] + [(20, "v2")]
    assert contents(serve(*remote.allow).client(), "docs") == expected


@pytest.mark.parametrize(
    ("source", "extfs", "address"),
    [
        ("s3://b/k.json", {"cloud_provider": "aws", "region": "us-west-2"}, "s3://b"),
        (
            "s3a://s3.us-west-2.amazonaws.com/b/k.json",
            {"cloud_provider": "aws", "region": "us-west-2"},
            "s3://b",
        ),
        ("gs://b/k.json", {"cloud_provider": "gcp"}, "https://storage.googleapis.com/b"),
        (
            "oss://b/k.json",
            {"cloud_provider": "aliyun", "region": "cn-hangzhou"},
            "https://oss-cn-hangzhou.aliyuncs.com/b",
        ),
        (
            "cos://b/k.json",
            {"cloud_provider": "tencent", "region": "ap-beijing"},
            "https://cos.ap-beijing.myqcloud.com/b",
        ),
        (
            "obs://b/k.json",
            {"cloud_provider": "huawei", "region": "cn-north-4"},
            "https://obs.cn-north-4.myhuaweicloud.com/b",
        ),
        (
            "azure://core.windows.net/b/k.json",
            {"cloud_provider": "azure"},
            "https://me.blob.core.windows.net/b",
        ),
    ],
)
def test_each_provider_has_its_endpoint(client, name, source, extfs, address):
    """The server allows no URL, so it only says where it would go."""
    settings = spec(access_key_id="me", access_key_value="c2VjcmV0", **extfs)
    with refused(1005, f"--allow {address}/k.json"):
        client.create_collection(name, schema=schema_for(source, FIELDS, spec=settings))


@pytest.mark.parametrize("provider", ["gcp", "aliyun", "tencent", "huawei"])
def test_compatible_providers_are_signed_for_as_s3(remote, provider):
    scheme = {"gcp": "gs", "aliyun": "oss", "tencent": "cos", "huawei": "obs"}[provider]
    settings = spec(**KEYS, region=REGION, endpoint_url=remote.proxy.url)
    source = f"{scheme}://{remote.bucket}/{remote.key}"
    assert keys_of(source, "--spec", settings, env=remote.env(keys=False)) == LIVE


@pytest.mark.parametrize("mode", ["key", "sas"])
def test_azure(azurite, small, serve, tmp_path, mode):
    bucket, snapshot = small
    bucket.snapshot(), bucket.snapshot()
    container, key = azurite.upload(bucket.folder), snapshot.relative_to(bucket.folder)
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(ACCOUNT, container, ACCOUNT_KEY, permission="rl", expiry=expiry)
    with Proxy(azurite.port) as proxy:

        def settings(secret=ACCOUNT_KEY if mode == "key" else sas):
            return spec(
                cloud_provider="azure",
                use_ssl="false",
                access_key_id=ACCOUNT,
                access_key_value=secret,
            )

        def small_pages(request):
            request.head = request.head.replace("comp=list", "comp=list&maxresults=1")

        prefix = f"azure://{proxy.host}/{container}"
        assert keys_of(f"{prefix}/{key}", "--spec", settings()) == LIVE
        if mode == "sas":  # Its signature leaves the other parameters free.
            proxy.fault = small_pages
        assert len(records("list", prefix, "--spec", settings())) == 3
        assert "no such object" in error_of("count", f"{prefix}/x.json", "--spec", settings())
        wrong = error_of("count", f"{prefix}/{key}", "--spec", settings("d3Jvbmc="))
        assert "invalid credentials" in wrong
        client = serve("--allow", proxy.url).client()
        client.create_collection(
            "docs", schema=schema_for(f"{prefix}/{key}", FIELDS, spec=settings())
        )
        refresh(client, "docs")
        index_and_load(client, "docs")
        assert count(client, "docs") == len(LIVE)


@pytest.fixture
def wide(minio, proxy, tmp_path):
    """Two segments of 6 MB of vectors, in row groups that end inside a word of rows."""
    fields = [INT_KEY, TAG, Field(107, "vec", "FloatVector", params={"dim": 256})]
    bucket = Bucket(tmp_path / "bucket", fields)
    for keys in np.split(np.arange(len(VECTORS)), 2):
        columns = {"id": keys, "tag": [f"t{key}" for key in keys], "vec": VECTORS[keys]}
        bucket.add_segment(columns, row_group_size=333)
    (tmp_path / "query.json").write_text(json.dumps(VECTORS[7].tolist()))
    return Remote(minio, proxy, tmp_path / "cache", bucket, bucket.snapshot())


def search(wide, *arguments):
    query = wide.cache.parent / "query.json"
    hits = records(
        "search", wide.source, "--vectors", query, "--metric", "L2", *arguments, env=wide.env()
    )
    nearest = np.argsort(((VECTORS - VECTORS[7]) ** 2).sum(axis=1))[:10]
    assert [(hit["id"], hit["entity"]["tag"]) for hit in hits] == [(k, f"t{k}") for k in nearest]


def column_reads(proxy, field=""):
    """Requests for rows, as opposed to footers."""
    found = [r for r in proxy.take_requests() if f"_data/{field}" in r.target]
    return [request for request in found if request.header("if-match")]


def test_reads_are_few_and_only_what_is_needed(wide):
    assert wide.count("--filter", 'tag == "t5"') == 1
    assert column_reads(wide.proxy, 107) == []
    (row,) = records("query", wide.source, "--filter", "id == 7000", env=wide.env())
    assert row["vec"] == pytest.approx(VECTORS[7000].tolist())
    (read,) = column_reads(wide.proxy, 107)
    assert read.sent < 340 * 1024

    wide.proxy.connections = 0
    search(wide, "--cache-size", 0)
    assert wide.proxy.connections <= 17 < len(wide.proxy.requests)
    reads = column_reads(wide.proxy, 107)
    assert len(reads) == 4  # A footer and the rows of each file.
    assert sum(read.sent for read in reads) < 1.01 * VECTORS.nbytes


def test_the_cache_serves_other_processes_and_survives_damage(wide):
    search(wide)
    cold = sum(read.sent for read in column_reads(wide.proxy))
    assert cold > VECTORS.nbytes / 2
    search(wide)
    assert column_reads(wide.proxy) == []
    assert wide.cache.stat().st_mode & 0o077 == 0
    for number, path in enumerate(files_under(wide.cache).values()):
        content = path.read_bytes()
        flipped = content[:-1] + bytes([content[-1] ^ 1])
        path.write_bytes([flipped, content[:-1], b"", bytes(len(content))][number % 4])
    search(wide)
    assert sum(read.sent for read in column_reads(wide.proxy)) >= cold
    search(wide)
    assert column_reads(wide.proxy) == []
    assert "invalid credentials" in error_of(
        "count", wide.source, env=wide.env(AWS_SECRET_ACCESS_KEY="wrong")
    )


def test_the_cache_stays_within_its_size_among_processes(wide):
    command = [MTABLE, "search", wide.source, "--like", "7", "--metric", "L2", "--cache-size", "3M"]
    running = [subprocess.Popen(command, env=wide.env(), stdout=subprocess.PIPE) for _ in range(4)]
    running[0].kill()
    printed = [process.communicate()[0] for process in running]
    assert [process.returncode for process in running[1:]] == [0] * 3
    assert len(set(printed[1:])) == 1
    assert (
        2**20 < sum(path.stat().st_size for path in files_under(wide.cache).values()) <= 3 * 2**20
    )


def test_a_cache_that_cannot_be_written_only_warns(remote, tmp_path):
    (tmp_path / "file").touch()
    result = run("count", remote.source, env=remote.env(MTABLE_CACHE_DIR=tmp_path / "file"))
    assert (result.stdout, result.stderr.count("cannot write to the cache")) == ("18\n", 1)


def test_a_restart_with_a_warm_cache_asks_the_store_for_nothing(remote, serve):
    env = {"MTABLE_CACHE_DIR": str(remote.cache)}
    with serve(*remote.allow, env=env) as server:
        remote.open(server.client(), "docs")
    remote.proxy.take_requests()
    assert len(contents(serve(*remote.allow, env=env).client(), "docs")) == len(LIVE)
    assert remote.proxy.requests == []


def test_a_bucket_named_with_digits_is_no_host(remote):
    remote.minio.s3.create_bucket(Bucket="20240101")
    remote.minio.upload(remote.local.folder, "20240101")
    settings = spec(endpoint_url=remote.proxy.url)
    assert keys_of(f"s3://20240101/{remote.key}", "--spec", settings, env=remote.env()) == LIVE


def test_a_bucket_in_the_host_name(remote):
    """libcurl takes every name under localhost for loopback."""
    host = remote.proxy.host.replace("127.0.0.1", "localhost")
    settings = spec(use_virtual_host="true", endpoint_url=f"http://{host}")
    remote.minio.upload(remote.local.folder, remote.bucket, public=True)

    def to_path_style(request):
        assert request.header("host") == f"{remote.bucket}.{host}"
        request.head = request.head.replace("GET /", f"GET /{remote.bucket}/")

    remote.proxy.fault = to_path_style
    assert keys_of(remote.source, "--spec", settings, env=remote.env(keys=False)) == LIVE


def test_an_azure_connection_string(azurite, small):
    bucket, snapshot = small
    source = f"azure://{azurite.upload(bucket.folder)}/{snapshot.relative_to(bucket.folder)}"
    text = f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};BlobEndpoint={azurite.url}/{ACCOUNT};"
    assert keys_of(source, env={**os.environ, "AZURE_STORAGE_CONNECTION_STRING": text}) == LIVE
