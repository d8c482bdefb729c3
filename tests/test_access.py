"""Who may call the server: tokens, TLS, and web pages."""

import base64
import json
import ssl

import grpc
import pytest
from pymilvus import MilvusClient, MilvusException
from pymilvus.grpc_gen import milvus_pb2

from support.certificates import certificate
from support.common import FIELDS, bucket_with, count, error_of, refused
from support.descriptors import our_service
from support.peers import LIST, connect, fetch, own_channel, read_to_end, rest, service
from support.server import open_collection, schema_for

FORBIDDEN = 1401
ADMIN, READER = "root:s3cret", "a-key-for-readers"


@pytest.fixture
def guarded(serve, tmp_path):
    (tmp_path / "admin").write_bytes(b"\xef\xbb\xbf" + ADMIN.encode() + b"\r\n")
    (tmp_path / "reader").write_text(READER)
    tokens = "--token-file", tmp_path / "admin", "--read-token-file", tmp_path / "reader"
    return serve(*tokens, "--log-level", "debug")


def test_a_token_in_each_of_its_forms(guarded):
    assert guarded.client(token=ADMIN).list_collections() == []
    assert guarded.client(user="root", password="s3cret").list_collections() == []
    assert guarded.client(token=READER).list_collections() == []
    basic = "Basic " + base64.b64encode(ADMIN.encode()).decode()
    for form in (f"Bearer {ADMIN}", f"bearer  {READER}", basic):
        assert rest(guarded.address, "collections/list", {}, Authorization=form)["data"] == []
    for wrong in ("", ADMIN[:-1], ADMIN + "1"):
        with pytest.raises((MilvusException, grpc.RpcError)):
            guarded.client(token=wrong, timeout=1)
        status, body = fetch(guarded.address, LIST, {}, Authorization=f"Bearer {wrong}")
        assert (status, json.loads(body)["code"]) == (401, 1800)
    statuses = [fetch(guarded.address, page)[0] for page in ("/healthz", "/readyz", "/metrics")]
    assert statuses == [200, 200, 401]
    assert fetch(guarded.address, "/metrics", Authorization=f"Bearer {READER}")[0] == 200
    assert "s3cret" not in guarded.log() and READER not in guarded.log()


def test_a_token_in_a_trailer_does_not_count(guarded):
    with connect(guarded.address) as peer:
        peer.sendall(
            f"POST /v2/vectordb/databases/create HTTP/1.1\r\nAuthorization: Bearer {READER}\r\n"
            'Connection: close\r\nTransfer-Encoding: chunked\r\n\r\ne\r\n{"dbName":"x"}\r\n'
            f"0\r\nAuthorization: Bearer {ADMIN}\r\nAnother: one\r\n\r\n".encode()
        )
        assert b'"code":1401' in read_to_end(peer)


def test_a_read_only_token_reads_and_changes_nothing(guarded, tmp_path):
    source = bucket_with(tmp_path, range(5)).snapshot()
    admin, reader = guarded.client(token=ADMIN), guarded.client(token=READER)
    open_collection(admin, "docs", source, FIELDS)
    reader.load_collection("docs")
    assert count(reader, "docs") == 5
    assert reader.search("docs", [[3, 1, 0, -1]], limit=1)[0][0]["id"] == 3
    for change in (
        lambda: reader.create_collection("other", schema=schema_for(source, FIELDS)),
        lambda: reader.refresh_external_collection("docs"),
        lambda: reader.drop_collection("docs"),
    ):
        with refused(FORBIDDEN, "read-only"):
            change()
    admin.release_collection("docs")
    for load in (reader.load_collection, lambda name: reader.load_partitions(name, ["_default"])):
        with refused(FORBIDDEN, "not loaded"):
            load("docs")
    for route in ("collections/load", "collections/drop", "jobs/external_collection/refresh"):
        reply = rest(
            guarded.address, route, {"collectionName": "docs"}, Authorization=f"Bearer {READER}"
        )
        assert reply["code"] == FORBIDDEN
    assert admin.get_load_state("docs")["state"].name == "NotLoad"


def test_every_method_that_changes_something_is_closed_to_readers(guarded):
    theirs = milvus_pb2.DESCRIPTOR.services_by_name["MilvusService"].methods_by_name
    key = [("authorization", base64.b64encode(READER.encode()).decode())]
    closed = set()
    with own_channel(guarded.address) as channel:
        for method in our_service().methods:
            request = theirs[method.name].input_type._concrete_class()
            reply = getattr(service(channel), method.name)(request, metadata=key)
            status = reply if method.output_type.name == "Status" else reply.ListFields()[0][1]
            if status.code == FORBIDDEN:
                closed.add(method.name)
    verbs = "Create Drop Alter Add Rename Release Refresh Insert"
    verbs += " Upsert Delete Import Flush Manual Truncate Restore Batch"
    assert closed == {
        m.name for m in our_service().methods if m.name.startswith(tuple(verbs.split()))
    }


def test_unsafe_settings_are_refused_at_the_start(tmp_path):
    (tmp_path / "token").write_text("t")
    assert "needs a token" in error_of("serve", "--listen", "0.0.0.0:0")
    both = "--token-file", tmp_path / "token", "--read-token-file", tmp_path / "token"
    assert "the same token" in error_of("serve", "--listen", "127.0.0.1:0", *both)


def test_a_web_page_cannot_drive_the_server(server, guarded):
    port = server.address.rsplit(":", 1)[1]
    for origin in ("https://example.com", "null", f"http://localhost:{port}"):
        assert fetch(server.address, LIST, {}, Origin=origin)[0] == 403
    for name in ("example.com", "localhost.example.com", "127.0.0.1.example.com"):
        assert fetch(server.address, LIST, {}, Host=f"{name}:{port}")[0] == 403
        assert fetch(server.address, "/metrics", Host=name)[0] == 403
    for host in (f"localhost:{port}", f"[::1]:{port}", "127.0.0.1"):
        assert fetch(server.address, LIST, {}, Host=host)[0] == 200
    named = {"Host": "mtable.example.com", "Authorization": f"Bearer {ADMIN}"}
    assert fetch(guarded.address, LIST, {}, **named)[0] == 200


def test_tls_carries_grpc_and_rest(serve, tmp_path):
    cert, key = certificate(tmp_path, "server")
    cert.write_bytes(b"\xef\xbb\xbf" + cert.read_bytes().replace(b"\n", b"\r\n"))
    source = bucket_with(tmp_path, range(100_000)).snapshot()
    server = serve(source, "--tls-cert", cert, "--tls-key", key)
    (trusted := tmp_path / "trusted.crt").write_bytes(cert.read_bytes()[3:])
    client = MilvusClient(f"https://{server.address}", server_pem_path=str(trusted), dedicated=True)
    assert count(client, "docs", f"id in {list(range(-500_000, 10))}") == 10
    assert len(client.query("docs", "id >= 0")) == 100_000
    client.close()
    context = ssl.create_default_context(cafile=trusted)
    everything = {"collectionName": "docs", "filter": "id >= 0" + " " * 3_000_000, "limit": 0}
    assert len(rest(server.address, "entities/query", everything, tls=context)["data"]) == 100_000
    with connect(server.address) as plain:
        plain.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert b"OK" not in read_to_end(plain)
    assert fetch(server.address, "/healthz", tls=context) == (200, "OK\n")


def test_bad_certificates_name_their_fault(tmp_path):
    (cert, key), (_, other) = certificate(tmp_path, "a"), certificate(tmp_path, "b")
    locked = certificate(tmp_path, "c", "-passout", "pass:word")
    cases = [
        ("No such file", tmp_path / "absent", key),
        ("a certificate in PEM", key, key),
        ("that certificate's key", cert, other),
        ("without a passphrase", *locked),
    ]
    listen = "serve", "--listen", "127.0.0.1:0"
    for cause, chain, secret in cases:
        assert cause in error_of(*listen, "--tls-cert", chain, "--tls-key", secret)
    assert "go together" in error_of(*listen, "--tls-cert", cert)
