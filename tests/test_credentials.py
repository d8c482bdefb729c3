"""Who mtable is to an object store, what it may reach, and where secrets may show."""

import json
import ssl
import subprocess
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pytest
from pymilvus import MilvusException

from support.certificates import certificate
from support.common import FIELDS, count, error_of, output, refused
from support.proxy import Proxy, error, reply
from support.remote import KEYS, ROLE, Remote, spec
from support.server import schema_for, try_refresh, wait_for
from support.stores import KEY_ID, REGION, SECRET, files_under


@pytest.fixture
def issuer(minio):
    """Stands for STS and the container and instance services. Its keys are MinIO's own."""
    with Proxy() as mock:
        mock.lifetime, mock.issued = 3600, []

        def answer(request):
            if request.target == "/latest/api/token":
                return reply(200, "session") if request.head.startswith("PUT") else reply(405)
            if "meta-data" in request.target:
                if request.header("x-aws-ec2-metadata-token") != "session":
                    return reply(401)
                if request.target.endswith("/"):
                    return reply(200, "reader")
            expiry = datetime.now(UTC) + timedelta(seconds=mock.lifetime)
            keys = minio.session_keys() | {"Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}
            mock.issued.append(keys["AccessKeyId"])
            if not request.body:
                return reply(200, json.dumps(keys | {"Token": keys["SessionToken"]}))
            members = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            return reply(200, f"<Response><Credentials>{members}</Credentials></Response>")

        mock.fault = answer
        yield mock


def signers(proxy):
    return {r.header("authorization").split("=")[1].split("/")[0] for r in proxy.take_requests()}


def test_anonymous_access(minio, proxy, small, tmp_path, serve):
    remote = Remote(minio, proxy, tmp_path / "cache", *small, public=True)
    assert remote.count(keys=False) == 18
    client = serve(*remote.allow, env=remote.env()).client()
    remote.open(client, "docs", anonymous="true")
    assert count(client, "docs") == 18
    assert not any(request.header("authorization") for request in proxy.requests)


def test_a_session_token(remote):
    keys = remote.minio.session_keys()
    variables = {
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
    }
    assert remote.count(**variables, AWS_SESSION_TOKEN=keys["SessionToken"]) == 18
    assert "credentials" in error_of("count", remote.source, env=remote.env(**variables))


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_profiles_and_an_assumed_role(remote, tmp_path, start, newline):
    config = f"""[profile base]
region = {REGION}
endpoint_url={remote.proxy.url}
# The role is assumed at MinIO's own STS, which checks the signature.
[profile reader]
role_arn = {ROLE}
source_profile = base
region = {REGION}
endpoint_url = {remote.proxy.url}
[profile sso]
sso_session = work
"""
    credentials = f"[base]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET} \n"
    for name, text in {"config": config, "credentials": credentials}.items():
        (tmp_path / name).write_text(start + text, newline=newline)
    files = {
        "keys": False,
        "AWS_ENDPOINT_URL": None,
        "AWS_REGION": None,
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
    }
    assert remote.count(**files, AWS_PROFILE="base") == 18
    assert signers(remote.proxy) == {KEY_ID}
    assert remote.count(**files, AWS_PROFILE="reader") == 18
    assert len(signers(remote.proxy) - {KEY_ID}) == 1
    for profile, cause in {
        "sso": "sso_session, which is not supported",
        "x": "does not exist",
    }.items():
        env = remote.env(**files, AWS_PROFILE=profile, AWS_ENDPOINT_URL_S3=remote.proxy.url)
        assert cause in error_of("count", remote.source, env=env)


def test_web_identity(remote, issuer, tmp_path):
    (tmp_path / "token").write_text("a.b+c\n")
    variables = {"AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token", "AWS_ROLE_ARN": ROLE}
    assert remote.count(keys=False, AWS_ENDPOINT_URL_STS=issuer.url, **variables) == 18
    (request,) = issuer.requests
    form = parse_qs(request.body.decode())
    assert (form["WebIdentityToken"], form["RoleArn"]) == (["a.b+c"], [ROLE])
    assert signers(remote.proxy) == set(issuer.issued)

    issuer.fault = lambda _: error(400, "InvalidIdentityToken")
    message = error_of(
        "count", remote.source, env=remote.env(False, AWS_ENDPOINT_URL_STS=issuer.url, **variables)
    )
    assert "InvalidIdentityToken" in message
    assert "a.b+c" not in message


def test_container_credentials(remote, issuer):
    variables = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/keys",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN": "pod",
    }
    assert remote.count(keys=False, **variables) == 18
    assert [request.header("authorization") for request in issuer.requests] == ["pod"]


def instance(issuer):
    return {"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": issuer.url}


def test_instance_credentials_are_lent_and_renewed_before_they_expire(remote, issuer, serve):
    env = remote.env(keys=False, **instance(issuer))
    with serve(*remote.allow, env=env) as server:
        for extfs in ({"use_iam": "true"}, {"role_arn": ROLE}):
            with refused(1005, "--lend-credentials"):
                remote.declare(server.client(), "docs", **extfs)
    assert issuer.requests == remote.proxy.requests == []

    issuer.lifetime = 6
    client = serve(
        *remote.allow, "--lend-credentials", "--memory", 400, "--cache-size", 0, env=env
    ).client()
    remote.open(client, "docs", use_iam="true")
    first, deadline = signers(remote.proxy), time.monotonic() + 60
    while time.monotonic() < deadline and not signers(remote.proxy) - first:
        assert count(client, "docs", 'tag == "v1"') == 18
        time.sleep(0.2)
    assert set(issuer.issued) - first


def test_a_client_assumes_a_role_with_the_servers_keys(remote, issuer, serve):
    env = remote.env(AWS_ENDPOINT_URL_STS=issuer.url)
    client = serve(*remote.allow, "--lend-credentials", env=env).client()
    remote.open(client, "docs", role_arn=ROLE, external_id="ours")
    assert parse_qs(issuer.requests[0].body.decode())["ExternalId"] == ["ours"]
    assert signers(issuer) == {KEY_ID}
    assert signers(remote.proxy) <= set(issuer.issued)
    with refused(1005, f"--allow {issuer.url}"):
        remote.declare(client, "other", use_iam="true", iam_endpoint=issuer.url)


def test_a_client_never_gets_the_operators_keys(remote, serve):
    client = serve(remote.source, env=remote.env()).client()
    assert try_refresh(client, "docs").state == "RefreshCompleted"
    with refused(1100, "exactly one credential mode"):
        try_refresh(client, "docs", remote.client_source)
    job = client.refresh_external_collection("docs", remote.client_source, spec(anonymous="true"))
    assert "anonymous reader" in wait_for(client, job).reason
    assert count(client, "docs") == 18


def test_a_refresh_with_new_keys_uses_them_from_then_on(remote, serve):
    client = serve(*remote.allow, "--memory", 800, "--cache-size", 0).client()
    remote.open(client, "docs")
    remote.minio.upload(remote.local.folder, remote.bucket, public=True)
    job = client.refresh_external_collection("docs", remote.client_source, spec(anonymous="true"))
    assert wait_for(client, job).state == "RefreshCompleted"
    remote.proxy.take_requests()
    assert count(client, "docs", 'tag == "v1"') == 18
    assert {request.header("authorization") for request in remote.proxy.requests} == {""}


@pytest.mark.parametrize(
    ("extfs", "cause"),
    [
        ({"gcp_target_service_account": "a@b"}, "gcp_target_service_account is not supported"),
        ({"azure_client_id": "x"}, "azure_client_id is not supported"),
        ({**KEYS, "anonymous": "true"}, "exactly one credential mode"),
        ({**KEYS, "use_ssl": "yes"}, "use_ssl must be"),
        ({**KEYS, "use_ssl": False}, "must be a string"),
        ({**KEYS, "colour": "red"}, '"colour" is not allowed'),
    ],
)
def test_settings_are_refused_by_name(client, name, extfs, cause):
    schema = schema_for("minio://127.0.0.1:1/b/k.json", FIELDS, spec=spec(**extfs))
    with refused(1100, cause):
        client.create_collection(name, schema=schema)


def test_allow_judges_the_resolved_address(remote, serve):
    bucket, host = remote.bucket, remote.proxy.host
    client = serve("--allow", f"{remote.proxy.url}/{bucket}/files").client()

    def declare(source, **extfs):
        settings = spec(**KEYS, region=REGION, **extfs)
        client.create_collection("docs", schema=schema_for(source, FIELDS, spec=settings))

    with Proxy(remote.minio.port) as other:
        with refused(1005, f"--allow {other.url}/{bucket}/files"):
            declare(remote.source, cloud_provider="aws", endpoint_url=other.url)
        assert other.connections == 0
    for key in ("files/../k.json", "files2/k.json", "../other/files/k.json"):
        with pytest.raises(MilvusException, match=r"outside the allowed|\.\."):
            declare(f"minio://{host}/{bucket}/{key}")
    assert remote.proxy.requests == []
    with refused(1000, "no such object"):  # Keys are literal, so this one lies under files/.
        declare(f"minio://{host}/{bucket}/files/%2e%2e/k.json")
    assert remote.proxy.requests[0].target == f"/{bucket}/files/%252e%252e/k.json"
    declare(remote.client_source)


@pytest.mark.parametrize("path", ["../../../../../../outside", "s3://other/outside"])
def test_a_manifest_cannot_point_outside_its_root(minio, proxy, small, tmp_path, path):
    bucket, _ = small
    bucket.segments[1].manifest["column_groups"][0]["files"][0]["path"] = path
    bucket.commit(bucket.segments[1])
    remote = Remote(minio, proxy, tmp_path / "cache", bucket, bucket.snapshot())
    assert "outside the snapshot's root" in error_of("count", remote.source, env=remote.env())
    assert not any("outside" in request.target for request in proxy.requests)


def test_certificates_are_verified(minio, small, tmp_path):
    chain, key = certificate(tmp_path, "store")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain, key)
    with Proxy(minio.port, tls=context) as proxy:
        remote = Remote(minio, proxy, tmp_path / "cache", *small)
        assert "certificate cannot be verified" in error_of(
            "count", remote.source, env=remote.env()
        )
        other_name = remote.env(
            AWS_CA_BUNDLE=chain, AWS_ENDPOINT_URL=proxy.url.replace("127.0.0.1", "localhost")
        )
        assert "certificate cannot be verified" in error_of("count", remote.source, env=other_name)
        assert proxy.requests == []
        assert remote.count(AWS_CA_BUNDLE=chain) == 18
        assert remote.count("--spec", spec(ssl_ca_cert=chain.read_text())) == 18


def test_a_spec_file_as_editors_save_it(remote, tmp_path):
    path, text = tmp_path / "spec.json", json.dumps({"extfs": KEYS}, indent=1)
    path.write_text(text + "\n", "utf-8-sig", newline="\r\n")
    assert output("count", remote.source, "--spec", path, env=remote.env(keys=False)) == "18\n"
    path.write_text(text, "utf-16")
    assert "UTF-8" in error_of("count", remote.source, "--spec", path, env=remote.env(keys=False))


def test_secrets_show_nowhere_but_in_the_catalog(remote, serve, data_dir):
    server = serve(*remote.allow, env={"MTABLE_CACHE_DIR": str(remote.cache)})
    client, shown = server.client(), []
    remote.open(client, "docs")
    good, host, path = spec(**KEYS), remote.proxy.host, f"{remote.bucket}/{remote.key}"
    attempts = [
        (remote.client_source, good[:-2]),
        (remote.client_source, good.replace('"', "'")),
        (remote.client_source, good.replace("extfs", "Extfs")),
        (remote.client_source, spec(**{KEY_ID.upper(): SECRET})),
        (remote.client_source, json.dumps({**json.loads(good), **KEYS})),
        (remote.client_source, spec(**KEYS, endpoint_url=f"http://{KEY_ID}:{SECRET}@{host}")),
        (remote.client_source, spec(**KEYS | {"access_key_value": SECRET + "x"})),
        (f"minio://{KEY_ID}:{SECRET}@{host}/{path}", good),
        (f" minio://{KEY_ID}:{SECRET}@{host}/{path}", good),
        (f"{remote.client_source}?X-Amz-Credential={KEY_ID}&sig={SECRET}", good),
    ]
    for source, settings in attempts:
        try:
            shown.append(
                wait_for(client, client.refresh_external_collection("docs", source, settings))
            )
        except MilvusException as refusal:
            shown.append(refusal.message)
        result = subprocess.run(
            [server.process.args[0], "count", source, "--spec", settings], capture_output=True
        )
        shown.append(result.stderr)
    shown += [
        client.describe_collection("docs"),
        client.list_refresh_external_collection_jobs("docs"),
    ]
    server.stop()
    text = repr(shown) + server.log()
    assert "***" in text
    for part in (KEY_ID, KEY_ID.upper(), SECRET[-10:]):
        assert part not in text
    files = [*files_under(data_dir).values(), *files_under(remote.cache).values()]
    holders = [path for path in files if SECRET[-10:].encode() in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("catalog.db", 0o600)]


def test_allow_cannot_be_passed_by_the_form_of_a_request(remote, serve):
    host = remote.proxy.host.replace("127.0.0.1", "localhost")
    env = remote.env(AWS_ENDPOINT_URL=f"https://{host}")
    allowed = ["--allow", f"http://{host}/open", "--allow", f"s3://{remote.bucket}"]
    client = serve(*allowed, "--lend-credentials", env=env).client()

    def declare(source, **extfs):
        client.create_collection("docs", schema=schema_for(source, FIELDS, spec=spec(**extfs)))

    with refused(1005, f"--allow http://open.{host}/"):
        declare(
            f"minio://{host}/open/{remote.bucket}/{remote.key}",
            use_iam="true",
            use_virtual_host="true",
        )
    with refused(1005, f"--allow http://{host}/"):  # It was allowed with TLS.
        declare(f"minio://{host}/{remote.bucket}/{remote.key}", use_iam="true")
    with refused(1100, "only be the account's name"):
        declare(
            "azure://other/k.json",
            cloud_provider="azure",
            anonymous="true",
            access_key_id="me",
            endpoint_url=f"http://{host}/open/%2e%2e",
        )
    with refused(1100, "s3 is no AWS region"):
        declare("s3://other/k.json", cloud_provider="aws", region="s3", anonymous="true")
    with refused(1100, "write s3://BUCKET/KEY"):
        declare(
            "s3://b.s3.eu-west-1.amazonaws.com/a/k.json",
            cloud_provider="aws",
            region=REGION,
            anonymous="true",
        )
    assert remote.proxy.connections == 0


def test_a_client_is_not_told_of_the_servers_profiles(remote, serve, tmp_path):
    (tmp_path / "config").write_text("[profile admin]\nsso_session = work\n")
    env = remote.env(keys=False, AWS_CONFIG_FILE=tmp_path / "config", AWS_PROFILE="admin")
    with pytest.raises(MilvusException, match="--lend-credentials") as caught:
        remote.declare(serve(*remote.allow, env=env).client(), "docs", use_iam="true")
    assert "admin" not in caught.value.message


def test_a_config_file_as_people_type_it(remote, tmp_path):
    lines = [
        '[profile "my work"]',
        "  output =",
        f"  aws_access_key_id: {KEY_ID}",
        f"  aws_secret_access_key={SECRET}",
    ]
    (tmp_path / "config").write_text("\n".join(lines))
    assert (
        remote.count(keys=False, HOME=tmp_path, AWS_CONFIG_FILE="~/config", AWS_PROFILE="my work")
        == 18
    )
