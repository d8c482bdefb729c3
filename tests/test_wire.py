"""The server as a gRPC peer: message layouts, tokens, and requests that no client should send."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor
from pymilvus.grpc_gen import common_pb2, milvus_pb2, schema_pb2

from support.common import FIELDS, bucket_with, count
from support.descriptors import our_service
from support.encodings import counted
from support.server import open_collection

# Where Milvus sends a serialized message as bytes.
EMBEDDED = {
    "CreateCollectionRequest.schema": schema_pb2.CollectionSchema.DESCRIPTOR,
    "AddCollectionFieldRequest.schema": schema_pb2.FieldSchema.DESCRIPTOR,
    "SearchRequest.placeholder_group": common_pb2.PlaceholderGroup.DESCRIPTOR,
}
STANDS_FOR = {
    FieldDescriptor.TYPE_INT32: [FieldDescriptor.TYPE_ENUM],
    FieldDescriptor.TYPE_BYTES: [FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE],
}


def compare(ours, theirs, seen):
    if (ours.full_name, theirs.full_name) in seen:
        return
    seen.add((ours.full_name, theirs.full_name))
    for field in ours.fields:
        twin = theirs.fields_by_number[field.number]
        place = f"{theirs.name}.{twin.name}"
        assert field.name.replace("_", "") == twin.name.replace("_", "").lower(), place
        assert field.is_repeated == twin.is_repeated, place
        if field.message_type:
            compare(field.message_type, twin.message_type or EMBEDDED[place], seen)
        else:
            assert twin.type in [field.type, *STANDS_FOR.get(field.type, [])], place


def test_our_messages_agree_with_pymilvus():
    theirs, seen = milvus_pb2.DESCRIPTOR.services_by_name["MilvusService"], set()
    service = our_service()
    for method in service.methods:
        twin = theirs.methods_by_name[method.name]
        compare(method.input_type, twin.input_type, seen)
        compare(method.output_type, twin.output_type, seen)
        # The server writes a failure of any call as one of these two.
        reply = method.output_type
        assert reply.name == "Status" or reply.fields_by_number[1].message_type.name == "Status"
    assert {ours for ours, _ in seen} == {
        m.full_name for m in service.file.message_types_by_name.values()
    }


@pytest.fixture
def call(server):
    with grpc.insecure_channel(server.address) as channel:
        yield lambda method, data: channel.unary_unary(
            f"/milvus.proto.milvus.MilvusService/{method}"
        )(data, timeout=60)


def test_an_unknown_method_is_unimplemented(call):
    with pytest.raises(grpc.RpcError) as caught:
        call("GetMetrics", b"")
    assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_requests_that_protobuf_c_would_mishandle(call, client, name, tmp_path):
    open_collection(client, name, bucket_with(tmp_path, [1]).snapshot(), FIELDS)
    cases = {
        "NUL": counted(3, name.encode() + b"\0x"),
        "not UTF-8": counted(3, b"\xff"),
        "not valid protobuf": b"\x1a\x7f",
    }
    for cause, request in cases.items():
        assert cause in milvus_pb2.QueryResults.FromString(call("Query", request)).status.reason


def test_mangled_requests_get_answers(serve, tmp_path):
    server = serve()
    source = bucket_with(tmp_path, range(5)).snapshot()
    client = server.client()
    open_collection(client, "docs", source, FIELDS)
    described = milvus_pb2.DescribeCollectionRequest(collection_name="docs")
    schema = client._get_connection()._stub.DescribeCollection(described).schema.SerializeToString()
    vectors = common_pb2.PlaceholderGroup(placeholders=[{"type": 101, "values": [bytes(16)]}])
    seeds = {
        "CreateCollection": milvus_pb2.CreateCollectionRequest(
            collection_name="other", schema=schema
        ),
        "Query": milvus_pb2.QueryRequest(
            collection_name="docs",
            expr="id in {a}",
            expr_template_values={"a": {"array_val": {"json_data": {"data": [b"1", b"2"]}}}},
        ),
        "Search": milvus_pb2.SearchRequest(
            collection_name="docs",
            placeholder_group=vectors.SerializeToString(),
            search_params=[
                {"key": "topk", "value": "3"},
                {"key": "params", "value": '{"radius":9}'},
            ],
            output_fields=["*"],
        ),
    }
    noise = random.Random(4)
    with grpc.insecure_channel(server.address) as channel:
        for method in our_service().methods:
            send = channel.unary_unary(f"/milvus.proto.milvus.MilvusService/{method.name}")
            send(b"", timeout=60)
            for _ in range(400 if method.name in seeds else 0):
                data = bytearray(seeds[method.name].SerializeToString())
                data[noise.randrange(len(data))] = noise.randrange(256)
                send(bytes(data), timeout=60)
    assert count(client, "docs") == 5


def test_large_messages_and_many_callers(client, name, tmp_path):
    open_collection(client, name, bucket_with(tmp_path, range(100_000)).snapshot(), FIELDS)
    assert count(client, name, f"id in {list(range(-1_000_000, 10))}") == 10
    assert len(client.query(name, "id >= 0")) == 100_000
    with ThreadPoolExecutor(48) as pool:
        found = pool.map(
            lambda key: client.search(name, [[key, 1, 0, -1]], limit=1)[0][0]["id"], range(200)
        )
        assert list(found) == list(range(200))
