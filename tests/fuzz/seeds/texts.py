"""Seeds for filters, sources, files of query vectors, settings, replies and damage to the cache."""

import io
import json
import struct
from collections.abc import Iterator

import numpy as np

FILTERS = r"""
id in [1, 0x2A, 0b1, 052] and not (small % 3 == 1 or 0.5 < price <= 1e3)
id == {n} || id not in {list} && text != {given} && flag == true
small + 1 > 2 ** 3 - (4 << 1) / ~5 and weight * 0x1p4 >= -.5 and (id & 1) == (6 ^ 3 | 8 >> 1)
price < weight or id >= small or text > "\x41\101\u0041\U00000041\n" or text in ['a', r"b\c"]
text like "a%_\\%" or doc["s"] like '%b%' or words[0] LIKE "a%"
text =~ "(?i)^(?P<n>a|\\d{1,3})+[[:alpha:]\\pL-z]*?\\b\\Q.\\E\\x{41}$" and doc["s"] !~ "\s"
doc["a"][0] == 1 and exists doc["n"] and doc["x"] is null and colour is not null
$meta["n"] / 2 != 1.5 or doc["a"] == [1, "b"] or doc["n"] in [1, 2.5, "a", true]
array_contains(numbers, 1) or array_contains_any(words, ["a"]) or array_length(numbers) > 1
json_contains_all(doc["a"], [1, [2]]) or numbers == [1] or numbers[1] - 1 < 0
time + INTERVAL 'P1Y2M3DT4H5M6S' < ISO '2025-01-31T08:00:00.5+08:00'
id > 0 and time > iso '2025-01-01 00:00:00'
st_contains(shape, 'POLYGON ((0 0, 4 0, 4 4, 0 0), EMPTY)') or st_isvalid(shape)
st_dwithin(shape, 'POINT (1 2)', 1000) or st_within(shape, 'MULTIPOINT Z ((1 2 3), (4 5 6))')
st_intersects(shape, 'GEOMETRYCOLLECTION (LINESTRING (0 0, 1 1), MULTIPOLYGON EMPTY)')
text_match(text, 'late parcel', minimum_should_match=2) or phrase_match(text, 'parcel late', 2)
id > 0 and random_sample(0.5)
"""
DOCUMENT = rb'{"a":[1,[2],{"b":null}],"s":"\ud83d\ude00b\n","n":-1.5e3,"x":[]}'
SHAPE = struct.pack("<BII", 1, 7, 1) + struct.pack(">BIII8d", 0, 3, 1, 4, 0, 0, 1, 0, 1, 1, 0, 0)


def filters() -> Iterator[bytes]:
    for line in FILTERS.strip().splitlines():
        yield line.encode() + b"\0" + (SHAPE if "shape" in line else DOCUMENT)


def specs() -> Iterator[bytes]:
    keys = {"access_key_id": "id", "access_key_value": "hunter2"}
    role = {"role_arn": "arn:aws:iam::1:role/r", "session_name": "s", "external_id": "e"}
    for source, extfs in {
        "s3://bucket/a/b.json": keys | {"region": "us-east-1", "cloud_provider": "aws"},
        "s3://s3.eu-west-1.amazonaws.com/bucket/a": role | {"load_frequency": "900"},
        "minio://store.invalid:9000/bucket/a": keys | {"use_ssl": "false", "bucket_name": "bucket"},
        "https://[::1]:9000/bucket/a": {"anonymous": "true", "use_virtual_host": "true"},
        "gs://bucket/a": keys | {"storage_type": "remote", "ssl_ca_cert": "-----BEGIN"},
        "azure://core.windows.net/container/a": keys | {"cloud_provider": "azure"},
        "oss://bucket/a": keys | {"endpoint_url": "https://oss-cn-hangzhou.aliyuncs.com"},
        "s3://bucket/a": {"use_iam": "true", "iam_endpoint": "http://iam.invalid/", "region": "r"},
        "file:///a/../b.json": {},
    }.items():
        yield f"{source}\n{json.dumps({'format': 'milvus-table', 'extfs': extfs})}".encode()
    yield b'a/v1.metadata.json\n{"format":"iceberg-table","snapshot_id":7,"columns":["a"],"x":1}'
    yield b"a.lance\n{}"


def vectors() -> Iterator[bytes]:
    fvecs, filtered, binary, sparse = 1, 2, 4, 8
    values = np.arange(8).reshape(2, 4)
    for kind in ("<f2", "<f4", ">f8", "i1", "u1", "<i8"):
        for array in (values, values[0], np.asfortranarray(values)):
            out = io.BytesIO()
            np.save(out, array.astype(kind))
            yield bytes([binary if kind == "u1" else 0]) + out.getvalue()
    yield bytes([fvecs]) + struct.pack("<i4f", 4, 1, 2, 3, 4) * 2
    for choice, text in [
        (0, "[[1, 2, 3, 4], [0.5, -1e3, 0, 0]]"),
        (binary, "[1, 2, 3, 255]\n[0, 0, 0, 0]\n"),
        (filtered, '\ufeff{"vector": [1, 2, 3, 4], "filter": "a > 1"}\n{"dense": [1, 2, 3, 4]}'),
        (sparse, '{"3": 0.5, "1": 2}\n[{"7": 1}]'),
        (sparse | filtered, '{"vector": {"3": 0.5}, "filter": "a"}'),
    ]:
        yield bytes([choice]) + text.encode()


CONFIG = """[default]
role_arn = arn:aws:iam::1:role/a
source_profile: my base
region = eu-west-1
s3 =
  endpoint_url = http://localhost:1
; A comment.
[profile "my base"]
aws_access_key_id = a
aws_secret_access_key = b
"""


def settings() -> Iterator[bytes]:
    yield b"\0" + CONFIG.encode()
    for origin in ("Environment", "EcsContainer", "Ec2InstanceMetadata"):
        yield (
            b"\0"
            + CONFIG.replace("source_profile: my base", f"credential_source={origin}").encode()
        )
    yield b"\1AccountName=a;AccountKey=Yg==;BlobEndpoint=http://localhost:1/a;"
    yield b"\1SharedAccessSignature=sv=1&sig=b;AccountName=a;EndpointSuffix=core.windows.net"
    block = b"TZif2" + bytes(15) + struct.pack(">6I", 0, 0, 0, 1, 1, 1)
    zone = block + struct.pack(">iBi", 9, 0, 3600) + bytes(3)
    zone += block + struct.pack(">qBi", 9, 0, 3600) + bytes(3)
    for rule in ("CET-1CEST,M3.5.0,M10.5.0/3", "<+00>0<+02>-2,59/0,J300/-2:30", ""):
        yield b"\2" + zone + f"\n{rule}\n".encode()


def replies() -> Iterator[bytes]:
    yield b"<Error><Code>SlowDown</Code><Message>&lt;</Message></Error>"
    yield b"<L><Contents><Key>a</Key></Contents><IsTruncated>true</IsTruncated><Next/></L>"
    yield b"[[1, 0.5], [-2e3, 0]]"
    yield json.dumps({"data": [{"index": i, "embedding": [i, 0.5]} for i in (1, 0)]}).encode()
    yield b'{"error": {"message": "over quota"}}'


def cache() -> Iterator[bytes]:
    """The harness writes the files itself, so these only say what to break."""
    for file in range(3):
        for damage in (b"\0", b"\xff", b"\x01", b"\0\x03\x01", b"\0\x50\x80\x0c\x01"):
            yield bytes([file]) + damage
