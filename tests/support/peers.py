"""Plain HTTP and gRPC peers of a server, which say exactly what a test tells them to."""

import http.client
import json
import socket
import struct
from typing import Any

import grpc
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import PingAckReceived
from prometheus_client.parser import text_string_to_metric_families
from pymilvus.grpc_gen import milvus_pb2_grpc

SERVICE = "/milvus.proto.milvus.MilvusService/"
LIST = "/v2/vectordb/collections/list"


def connect(address: str) -> socket.socket:
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=60)


def read_to_end(peer: socket.socket) -> bytes:
    data = b""
    try:
        while more := peer.recv(1 << 16):
            data += more
    except ConnectionResetError:
        pass
    return data


def fetch(
    address: str, path: str, body: Any = None, tls: Any = None, **headers: str
) -> tuple[int, str]:
    """A GET, or with a body a POST."""
    peer = (
        http.client.HTTPSConnection(address, timeout=60, context=tls)
        if tls
        else http.client.HTTPConnection(address, timeout=60)
    )
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    data = json.dumps(body) if isinstance(body, dict) else body
    try:
        peer.request("GET" if body is None else "POST", path, data, named)
        reply = peer.getresponse()
        return reply.status, reply.read().decode()
    finally:
        peer.close()


def not_json(constant: str) -> None:
    raise ValueError(f"the reply holds {constant}")


def without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    assert len(dict(members)) == len(members), members
    return dict(members)


def rest(address: str, route: str, body: Any, **headers: str) -> Any:
    _, text = fetch(address, f"/v2/vectordb/{route}", body, **headers)
    return json.loads(text, parse_constant=not_json, object_pairs_hook=without_repeats)


def metrics(address: str, **headers: str) -> dict[Any, float]:
    """By name, or by a tuple of the name and the labels' values."""
    families = text_string_to_metric_families(fetch(address, "/metrics", **headers)[1])
    return {
        (sample.name, *sample.labels.values()) if sample.labels else sample.name: sample.value
        for family in families
        for sample in family.samples
    }


def own_channel(address: str, **options: Any) -> Any:
    """Has a connection of its own, and never sends a call twice."""
    settings = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
    return grpc.insecure_channel(address, settings, **options)


def service(channel: Any) -> Any:
    return milvus_pb2_grpc.MilvusServiceStub(channel)  # type: ignore[no-untyped-call,unused-ignore]


def framed(message: bytes, compressed: int = 0) -> bytes:
    return struct.pack(">BI", compressed, len(message)) + message


class Http2:
    """Reads nothing, and opens no window, unless it is told to."""

    def __init__(self, address: str) -> None:
        self.socket, self.h2 = (
            connect(address),
            H2Connection(H2Configuration(header_encoding="utf8")),
        )
        self.events: list[Any] = []
        self.h2.initiate_connection()
        self.flush()

    def flush(self) -> None:
        self.socket.sendall(self.h2.data_to_send())

    def begin(self, path: str, kind: str = "application/grpc", **more: str) -> int:
        stream = self.h2.get_next_available_stream_id()
        headers = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": path}
        headers |= {"content-type": kind} | {k.replace("_", "-"): v for k, v in more.items()}
        self.h2.send_headers(stream, list(headers.items()))
        self.flush()
        return stream

    def finish(self, stream: int, body: bytes) -> int:
        self.h2.send_data(stream, body, end_stream=True)
        self.flush()
        return stream

    def ping(self) -> None:
        """The server has then seen all that was sent before."""
        self.h2.ping(b"12345678")
        self.flush()
        assert self.wait_for(PingAckReceived).ping_data == b"12345678"

    def wait_for(self, kind: Any) -> Any:
        """Takes the first event of that kind."""
        while not (found := [event for event in self.events if isinstance(event, kind)]):
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionError("the server hung up")
            self.events += self.h2.receive_data(data)
            self.flush()
        self.events = [event for event in self.events if event is not found[0]]
        return found[0]

    def __enter__(self) -> "Http2":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
