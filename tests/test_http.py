"""HTTP/1.1, HTTP/2 and gRPC's framing, as their specifications have them."""

import gzip
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from h2 import events
from pymilvus.grpc_gen import milvus_pb2

from support.common import bucket_with
from support.peers import (
    LIST,
    SERVICE,
    Http2,
    connect,
    fetch,
    framed,
    metrics,
    own_channel,
    read_to_end,
    rest,
    service,
)
from support.processes import wait_until

POST = f"POST {LIST} HTTP/1.1\r\nHost: localhost\r\n".encode()
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
ALL_ROWS = framed(
    milvus_pb2.QueryRequest(
        collection_name="docs", expr="id >= 0", output_fields=["*"]
    ).SerializeToString()
)


def converse(server, *parts):
    with connect(server.address) as peer:
        for part in parts:
            peer.sendall(part)
        return read_to_end(peer)


def test_requests_in_a_row_are_answered_in_order(server):
    first = POST + b"Content-Length: 2\r\nUpgrade: h2c\r\nConnection: Upgrade\r\n\r\n{}"
    chunked = POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"
    rest_of_them = b"GET /absent HTTP/1.1\r\n\r\nHEAD /healthz?x=1 HTTP/1.1\r\n\r\n"
    rest_of_them += b"GET /healthz HTTP/1.0\r\n\r\n"
    whole = first + chunked + rest_of_them
    bytewise = [bytes([byte]) for byte in first + chunked]
    for parts in ([whole], [*bytewise, rest_of_them]):
        replies = converse(server, *parts).split(b"HTTP/1.1 ")[1:]
        assert [reply[:3] for reply in replies] == [b"200", b"200", b"404", b"200", b"200"]
        assert all(b'"code":0' in reply for reply in replies[:2])
        assert replies[3].endswith(b"\r\n\r\n") and replies[4].endswith(b"\r\n\r\nOK\n")


def test_requests_behind_a_large_reply_wait_their_turn(serve, tmp_path):
    server = serve(bucket_with(tmp_path, range(100_000)).snapshot())
    query = b'{"collectionName": "docs", "filter": "id >= 0", "limit": 0}'.ljust(2 << 20)
    head = POST.replace(b"collections/list", b"entities/query") + b"Content-Length: %d\r\n" % len(
        query
    )
    with connect(server.address) as peer, ThreadPoolExecutor() as pool:
        pool.submit(
            peer.sendall, 2 * (head + b"\r\n" + query) + head + b"Connection: close\r\n\r\n" + query
        )
        replies = read_to_end(peer).split(b"HTTP/1.1 200")[1:]
    bodies = [json.loads(reply.split(b"\r\n\r\n")[1]) for reply in replies]
    assert [len(body["data"]) for body in bodies] == [100_000] * 3


def test_a_client_may_ask_before_it_sends(server):
    with connect(server.address) as peer:
        peer.sendall(
            POST + b"Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
        )
        assert peer.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        peer.sendall(b"{}")
        assert b'"code":0' in read_to_end(peer)
    with connect(server.address) as peer:
        peer.sendall(POST + b"Content-Length: 300000000\r\nExpect: 100-continue\r\n\r\n")
        assert peer.recv(100).startswith(b"HTTP/1.1 413")


def test_a_refusal_reaches_a_client_that_is_still_sending(server):
    assert fetch(server.address, "/absent", bytes(20 << 20))[0] == 404
    assert fetch(server.address, LIST)[0] == 405


@pytest.mark.parametrize(
    "request_",
    [
        b"SSH-2.0-OpenSSH\r\n",
        POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}",
        POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}",
        POST + b"Transfer-Encoding: chunked\r\n\r\nz\r\n",
        POST + b"Request-Timeout: soon\r\nConnection: close\r\n\r\n",
    ],
)
def test_a_malformed_request_gets_400(server, request_):
    assert converse(server, request_).startswith(b"HTTP/1.1 400")


def test_mangled_streams_harm_no_one(server):
    with Http2(server.address) as peer:
        peer.h2.send_headers(
            1,
            [
                (":method", "POST"),
                (":scheme", "http"),
                (":authority", "x"),
                (":path", SERVICE + "Query"),
                ("content-type", "application/grpc"),
            ],
        )
        peer.h2.send_data(1, ALL_ROWS, end_stream=True)
        http2 = PREFACE + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]) + peer.h2.data_to_send()
    noise = random.Random(9)
    for seed in [
        http2,
        2 * (POST + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"),
    ] * 500:
        data = bytearray(seed)
        data[noise.randrange(len(data))] = noise.randrange(256)
        with connect(server.address) as peer:
            peer.sendall(data)
    assert converse(server, PREFACE + b"\0\0\1\4\0\0\0\0\0x")  # A GOAWAY, and no more.
    assert rest(server.address, "collections/list", {})["code"] == 0


def test_gzip(server):
    with own_channel(server.address, compression=grpc.Compression.Gzip) as channel:
        reply = service(channel).HasCollection(
            milvus_pb2.HasCollectionRequest(collection_name="a" * 200)
        )
        assert (reply.status.code, reply.value) == (0, False)
    body = gzip.compress(b'{"collectionName": "absent"}')
    assert rest(server.address, "collections/has", body, Content_Encoding="gzip")["data"] == {
        "has": False
    }
    members = gzip.compress(b"{") + gzip.compress(b"}")
    assert rest(server.address, "collections/list", members, Content_Encoding="gzip")["code"] == 0
    for damaged in body[:-1], body + b"more":
        assert fetch(server.address, LIST, damaged, Content_Encoding="gzip")[0] == 400
    assert fetch(server.address, LIST, body, Content_Encoding="br")[0] == 415


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (framed(gzip.compress(b""), 1), {"grpc_encoding": "snappy"}, "12"),
        (framed(gzip.compress(b""), 1), {}, "13"),
        (framed(b"no gzip", 1), {"grpc_encoding": "gzip"}, "13"),
        (framed(b"") * 2, {}, "13"),
        (framed(b""), {"grpc_timeout": "5"}, "13"),
        (framed(b""), {"grpc_timeout": "1n"}, "4"),
    ],
)
def test_grpc_framing(server, body, headers, status):
    with Http2(server.address) as peer:
        peer.finish(peer.begin(SERVICE + "GetVersion", **headers), body)
        reply = dict(peer.wait_for(events.ResponseReceived).headers)
        assert (reply["grpc-status"], reply["grpc-accept-encoding"]) == (status, "identity,gzip")


def test_rest_over_http2(server):
    with Http2(server.address) as peer:
        peer.finish(peer.begin(LIST, "application/json"), b"{}")
        assert json.loads(peer.wait_for(events.DataReceived).data)["code"] == 0
        peer.wait_for(events.StreamEnded)


def test_flow_control_and_pings(serve, tmp_path):
    server = serve(bucket_with(tmp_path, range(20_000)).snapshot())
    with Http2(server.address) as peer:
        settings = peer.wait_for(events.RemoteSettingsChanged).changed_settings
        assert settings[3].new_value == 256  # Streams at once.
        stream, body = peer.finish(peer.begin(SERVICE + "Query"), ALL_ROWS), b""
        while len(body) < 65535:
            body += peer.wait_for(events.DataReceived).data
        peer.ping()
        assert len(body) == 65535 and not any(
            isinstance(e, events.DataReceived) for e in peer.events
        )
        peer.h2.increment_flow_control_window(1 << 24)
        peer.h2.increment_flow_control_window(1 << 24, stream)
        peer.flush()
        assert dict(peer.wait_for(events.TrailersReceived).headers) == {"grpc-status": "0"}
        body += b"".join(e.data for e in peer.events if isinstance(e, events.DataReceived))
    fields = {f.field_name: f for f in milvus_pb2.QueryResults.FromString(body[5:]).fields_data}
    assert fields["id"].scalars.long_data.data == list(range(20_000))


def test_slow_peers_are_given_up(serve, tmp_path):
    server = serve(bucket_with(tmp_path, range(20_000)).snapshot(), "--peer-timeout", 1)
    with (
        connect(server.address) as silent,
        connect(server.address) as trickling,
        Http2(server.address) as unfinished,
        Http2(server.address) as deaf,
        Http2(server.address) as idle,
    ):
        unfinished.begin(SERVICE + "Query")
        deaf.finish(deaf.begin(SERVICE + "Query"), ALL_ROWS)
        trickling.sendall(POST + b"Long: ")
        with pytest.raises(ConnectionError):
            for _ in range(600):
                trickling.sendall(b"x")
                time.sleep(0.1)
        for peer in (silent, unfinished.socket, deaf.socket):
            read_to_end(peer)
        idle.finish(idle.begin(SERVICE + "GetVersion"), framed(b""))
        assert b"mtable" in idle.wait_for(events.DataReceived).data
    wait_until(lambda: metrics(server.address)["mtable_buffered_bytes"] == 0)


def test_an_idle_peer_is_told_to_go(serve):
    server = serve("--idle-timeout", 1)
    client = server.client()
    with Http2(server.address) as peer:
        assert peer.wait_for(events.ConnectionTerminated).error_code == 0
        assert read_to_end(peer.socket) == b""
    assert client.list_collections() == []


def test_at_the_limit_an_idle_connection_makes_room(serve):
    server = serve("--max-connections", 2)
    with Http2(server.address) as busy, Http2(server.address) as idle:
        stream = busy.begin(SERVICE + "GetVersion")
        for peer in (busy, idle):
            peer.ping()
        with Http2(server.address) as third:
            idle.wait_for(events.ConnectionTerminated)
            third.begin(SERVICE + "GetVersion")
            third.ping()
            with connect(server.address) as fourth:
                assert read_to_end(fourth) == b""
        busy.finish(stream, framed(b""))
        assert b"mtable" in busy.wait_for(events.DataReceived).data
    assert metrics(server.address)["mtable_connections_refused_total"] == 1


def test_a_slow_reader_that_keeps_up_gets_everything(serve, tmp_path):
    server = serve(bucket_with(tmp_path, range(100_000)).snapshot(), "--peer-timeout", 2)
    query = b'{"collectionName": "docs", "filter": "id >= 0", "limit": 0}'
    head = POST.replace(b"collections/list", b"entities/query") + b"Connection: close\r\n"
    with connect(server.address) as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        peer.sendall(head + b"Content-Length: %d\r\n\r\n" % len(query) + query)
        data = b""
        for _ in range(30):
            data += peer.recv(1 << 15)
            time.sleep(0.1)
        data += read_to_end(peer)
    assert len(json.loads(data.split(b"\r\n\r\n")[1])["data"]) == 100_000
