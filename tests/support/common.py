"""A small standard collection, and ways to read what mtable makes of it."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from pymilvus import MilvusException
from pymilvus.grpc_gen import milvus_pb2

from support.encodings import Field
from support.paths import MTABLE, tool
from support.server import Server
from support.snapshots import Bucket

INT_KEY = Field(100, "id", "Int64", primary=True)
TEXT_KEY = Field(100, "id", "VarChar", primary=True, params={"max_length": 64})
# Field IDs have gaps, so that counting from 100 gives wrong ones.
TAG = Field(103, "tag", "VarChar", params={"max_length": 64})
VECTOR = Field(107, "vec", "FloatVector", params={"dim": 4})
FIELDS = [INT_KEY, TAG, VECTOR]


def rows(keys, tag="v1"):
    """Columns of the standard collection. The vector of integer key k starts with k."""
    keys = list(keys)
    firsts = [float(key % 2**20) if isinstance(key, int) else float(len(key)) for key in keys]
    return {"id": keys, "tag": [tag] * len(keys), "vec": [[x, 1, 0, -1] for x in firsts]}


def bucket_with(folder, *key_lists, fields=FIELDS, **options):
    bucket = Bucket(folder, fields, **options)
    for keys in key_lists:
        bucket.add_segment(rows(keys))
    return bucket


def run(*arguments, **options):
    return subprocess.run(
        [MTABLE, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def output(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def records(*arguments, **options):
    text = output(*arguments, "--format", "jsonl", **options)
    return [json.loads(line) for line in text.split("\n") if line]


def error_of(*arguments, **options):
    """The message of a command that must fail without printing any result."""
    result = run(*arguments, **options)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    return result.stderr


def keys_in(source):
    return [row["id"] for row in records("query", source, "--fields", "id")]


def count(client, name, expression=""):
    return client.query(name, expression, output_fields=["count(*)"])[0]["count(*)"]


def contents(client, name, fields=("id", "tag")):
    """Sorted tuples of the fields. A real key's copies are merged."""
    found = client.query(name, "", output_fields=list(fields), limit=16384)
    return sorted(tuple(row[field] for field in fields) for row in found)


def changes(client, job):
    """(kept, updated, added, dropped), which pymilvus does not show."""
    request = milvus_pb2.GetRefreshExternalCollectionProgressRequest(job_id=job.job_id)
    extra = stub(client).GetRefreshExternalCollectionProgress(request).status.extra_info
    return tuple(int(extra[f"segments_{kind}"]) for kind in ("kept", "updated", "added", "dropped"))


def stub(client):
    return client._get_connection()._stub


@contextmanager
def refused(code, *fragments):
    with pytest.raises(MilvusException) as caught:
        yield
    assert caught.value.code == code, caught.value.message
    for fragment in fragments:
        assert fragment in caught.value.message


def own_files(data_dir):
    """The collections' files in a data directory, with their modification times."""
    found = [path for path in (data_dir / "collections").rglob("*") if path.is_file()]
    return {str(path.relative_to(data_dir)): path.stat().st_mtime_ns for path in found}


def decoded(kind, path, argument="", lines=()):
    """What tests/tools/source/decode_file.c makes of a file."""
    command = [tool("decode_file"), kind, path, str(argument)]
    text = "".join(f"{line}\n" for line in lines)
    return json.loads(
        subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def lasting_server(tmp_path_factory, *options, program=MTABLE):
    """For a fixture that outlives one test."""
    places = "--allow", tmp_path_factory.getbasetemp(), "--data-dir", tmp_path_factory.mktemp("d")
    return Server(program, *places, *options)


def run_inspected(server, source, rename=None):
    """Runs the code that `inspect` gives, for this server."""
    code = output("inspect", source, "--code").replace("127.0.0.1:19530", server.address)
    if rename:
        code = re.sub("^name = .*", f"name = {rename!r}", code, flags=re.MULTILINE)
    exec(code, {})
