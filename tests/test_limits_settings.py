"""Options, addresses and services' replies past docs/limits.md are refused cheaply."""

import os
from urllib.parse import parse_qs, urlsplit

import pytest

from support.common import INT_KEY
from support.embedder import Embedder
from support.encodings import Field
from support.limits import GIB, MIB, assert_refused, sparse_file
from support.proxy import Proxy, reply
from support.remote import ROLE, spec
from support.snapshots import Bucket, pairs
from support.texts import TEXT


@pytest.fixture
def service():
    """Stands for a store and for STS."""
    with Proxy() as mock:
        mock.fault = lambda _: reply(404)
        yield mock


@pytest.fixture
def env(service):
    return os.environ | {"AWS_ENDPOINT_URL": service.url, "AWS_REGION": "eu-west-1"}


def test_addresses(env):
    assert_refused("too long", "count", "s3://bucket/".ljust(4097, "a"), env=env)
    assert_refused("too long", "count", "/a" * 2048)


def test_options(small, tmp_path):
    _, source = small
    assert_refused("1 to 4096", "count", source, "--threads", 4097)
    for limit, *command in [
        (MIB, "count", source, "--spec"),
        (GIB, "search", source, "--vectors"),
        (4096, "serve", "--listen", "127.0.0.1:0", "--token-file"),
    ]:
        assert_refused(f"limit of {limit} bytes", *command, sparse_file(tmp_path / "x", limit + 1))


def test_a_large_certificate_file(tmp_path, env):
    settings = spec(ssl_ca_cert=str(sparse_file(tmp_path / "ca.pem", 4 * MIB + 1)))
    assert_refused("larger than 4 MiB", "count", "s3://b/k.json", "--spec", settings, env=env)


def test_profiles_that_lead_on_and_on(tmp_path, env):
    profiles = (f"[profile p{n}]\nrole_arn={ROLE}\nsource_profile=p{n + 1}\n" for n in range(9))
    last = "[profile p9]\naws_access_key_id=a\naws_secret_access_key=b\n"
    (tmp_path / "config").write_text("".join(profiles) + last)
    env |= {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_PROFILE": "p0"}
    assert_refused("more than 8", "count", "s3://b/k.json", env=env)


@pytest.mark.parametrize("large", ["token", "reply"])
def test_a_web_identity(tmp_path, env, service, large):
    (tmp_path / "token").write_text("t" * (65537 if large == "token" else 1))
    service.fault = lambda _: reply(200, " " * (16 * MIB + 1))
    env |= {"AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"), "AWS_ROLE_ARN": ROLE}
    cause = "larger than 64 KiB" if large == "token" else "too large"
    assert_refused(cause, "count", "s3://b/k.json", env=env)


def listing(body):
    return reply(200, f"<ListBucketResult>{body}</ListBucketResult>")


def test_a_large_page_of_a_listing(env, service):
    service.fault = lambda _: listing(" " * 16 * MIB)
    assert_refused("too large", "list", "s3://b", env=env)


def folders(prefix, count):
    entry = "<CommonPrefixes><Prefix>{}{}/</Prefix></CommonPrefixes>"
    return "".join(entry.format(prefix, n) for n in range(count))


def test_many_folders(env, service):
    page = listing(folders("", 100_001))
    service.fault = lambda _: page
    assert_refused("more than 100000 folders", "list", "s3://b", env=env)


def endless(service, entries):
    """Every page of every listing leads to another."""

    def answer(request):
        token = f"<NextContinuationToken>{len(service.requests)}</NextContinuationToken>"
        return listing(entries + token) if "list-type" in request.target else reply(404)

    service.fault = answer


def keys(prefix, count):
    return "".join(f"<Contents><Key>{prefix}{n}.pq</Key></Contents>" for n in range(count))


@pytest.mark.parametrize(
    ("cause", "prefix", "count"),
    [
        ("more than 10000 pages", "", 0),
        ("more than 500000 files and folders", "", 1000),
        ("takes more than 256 MiB", "a" * 1000, 1000),
    ],
    ids=["pages", "entries", "bytes"],
)
def test_a_listing_without_end(env, service, cause, prefix, count):
    endless(service, keys(prefix, count))
    assert_refused(cause, "count", "s3://b", env=env)


@pytest.mark.parametrize("kind", ["files", "folders"])
def test_a_tree_is_left_as_soon_as_it_is_too_large(env, service, kind):
    def answer(request):
        if "list-type" not in request.target:
            return reply(404)
        prefix = parse_qs(urlsplit(request.target).query).get("prefix", [""])[0]
        wanted = keys if prefix and kind == "files" else folders
        return listing(wanted(prefix, 10_000))

    service.fault = answer
    assert_refused(f"more than 500000 {kind}", "count", "s3://b", env=env)
    assert len(service.requests) < 100


def test_a_large_reply_of_embeddings(tmp_path):
    output = Field(105, "vec", "FloatVector", params={"dim": 1}, extra={"is_function_output": True})
    bucket = Bucket(tmp_path, [INT_KEY, TEXT, output])
    with Embedder(lambda _: [[0.5] * MIB]) as provider:
        ends = {"input_field_names": ["text"], "output_field_names": ["vec"]}
        params = pairs({"provider": "TEI", "endpoint": provider.url})
        bucket.functions = [{"name": "f", "type": "TextEmbedding", "params": params, **ends}]
        command = "search", bucket.snapshot(), "--text", "a", "--allow", provider.url
        assert_refused("too large", *command)
