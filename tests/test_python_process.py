"""The Python package in its process: lifetimes, the GIL, signals, forks, serving, the command."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from pymilvus import MilvusClient, MilvusException

from support.common import FIELDS, INT_KEY, count, output, run
from support.encodings import Field
from support.lakes import write
from support.package import FOLDER, pymtable, script_output, start_script
from support.processes import wait_until
from support.proxy import STALL
from support.remote import KEYS
from support.server import index_and_load, refresh, schema_for
from support.snapshots import Bucket
from support.stores import REGION


def threads():
    return set(os.listdir("/proc/self/task"))


def test_rows_outlive_their_table_and_its_threads_end_with_them(small):
    pymtable.open(small[1]).to_arrow()
    gc.collect()
    before = threads()
    with pymtable.open(small[1], threads=3) as table:
        result, reader = table.query("id < 3", "id"), table.scan("id > 17").to_reader()
    with pytest.raises(pymtable.InvalidArgument, match="closed"):
        table.count()
    assert result.to_pylist() == [{"id": 0}, {"id": 1}, {"id": 2}]
    del result
    batch = reader.read_next_batch()
    assert threads() - before
    del reader
    wait_until(lambda: not threads() - before)
    assert batch["vec"].to_pylist() == [[18, 1, 0, -1], [19, 1, 0, -1]]


def test_the_interpreter_ends_with_everything_open(small):
    code = """
table, server = pymtable.open(sys.argv[1]), pymtable.serve(sys.argv[1])
reader, hits = table.to_reader(), table.search(like=1)
print(len(reader.read_next_batch()), len(hits))
"""
    assert script_output(code, small[1]) == "18 10\n"


def test_a_forked_child_must_open_its_own(small):
    code = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
table = pymtable.open(sys.argv[1])
result = table.query()
if os.fork():
    print(os.wait()[1], len(table))
    sys.exit()
for call in (table.count, result.to_arrow):
    try:
        call()
    except pymtable.Error as error:
        print("forked" in str(error))
del table, result, call
print(len(pymtable.open(sys.argv[1])), flush=True)
"""
    assert script_output(code, small[1]).split() == ["True", "True", "18", "0", "18"]


def test_calls_release_the_gil(remote):
    """The proxy is a thread of this interpreter, so it answers nothing while the GIL is held."""
    spec = {"extfs": {"endpoint_url": remote.proxy.url, "region": REGION, **KEYS}}
    table = pymtable.open(remote.source, spec=spec, cache_size=0, store_timeout=2)
    for call in (lambda: table.count("tag == 'v1'"), lambda: len(table.search([0] * 4, 99))):
        remote.proxy.take_requests()
        assert call() == 18
        assert remote.proxy.requests


def stall(remote, name):
    """Stalls the reads of files with that in their names, and says when there has been one."""
    stalled = threading.Event()

    def fault(request):
        asks_for_etag = request.header("range") == "bytes=0-0"
        if name not in request.target or (asks_for_etag and name != ".json"):
            return None
        stalled.set()
        return STALL

    remote.proxy.fault = fault
    return stalled


@pytest.mark.parametrize(
    ("file", "call"),
    [
        (".json", "pass"),
        ("/_data/100_", "pass"),
        ("/_data/103_", "table.count('tag == \"v1\"')"),
        ("/_data/107_", "table.search([0] * 4)"),
        ("/_data/107_", "table.query().to_arrow()"),
        ("/_data/107_", "with contextlib.suppress(OSError): pyarrow.table(table)"),
    ],
)
def test_ctrl_c_ends_a_call(remote, file, call):
    code = f"""
import contextlib, signal, pyarrow
signal.signal(signal.SIGINT, signal.default_int_handler)
table = None
try:
    table = pymtable.open(sys.argv[1], store_timeout=600, cache_size=0)
    {call}
except KeyboardInterrupt:
    print("interrupted", table is not None and table.count())
"""
    stalled = stall(remote, file)
    with start_script(code, remote.source, env=remote.env()) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(signal.SIGINT)
            out, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (out, errors) == (f"interrupted {call != 'pass' and 18}\n", "")


def test_a_call_goes_on_after_a_handler_that_raises_nothing(remote):
    code = """
import signal
signal.signal(signal.SIGINT, lambda *_: print("handled"))
print(len(pymtable.open(sys.argv[1], store_timeout=600, cache_size=0).search([0] * 4)))
"""
    stalled = stall(remote, "/_data/107_")
    with start_script(code, remote.source, env=remote.env()) as process:
        try:
            assert stalled.wait(60)
            remote.proxy.fault = lambda _: None
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("handled\n10\n", "")
        finally:
            process.kill()


def test_serving_mirrors(small):
    with pymtable.serve(small[1], {"again": small[1]}) as server:
        client = MilvusClient(server.uri)
        assert server.collections == ["docs", "again"]
        assert count(client, "again") == 18
        hits = client.search(
            "docs", [[5.2, 1, 0, -1]], limit=2, search_params={"metric_type": "L2"}
        )
        assert [hit["id"] for hit in hits[0]] == [5, 6]
        address = urlsplit(server.uri)
        with pytest.raises(pymtable.Error, match="already in use"):
            pymtable.serve(listen=address.netloc)
    client.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))


def test_serving_declared_collections_behind_a_token(small, tmp_path):
    options = {"allow": tmp_path, "data_dir": tmp_path / "data", "token": "sesame"}
    with pymtable.serve(**options) as server:
        with pytest.raises(MilvusException):
            MilvusClient(server.uri, token="wrong")
        client = MilvusClient(server.uri, token="sesame")
        client.create_collection("kept", schema=schema_for(small[1], FIELDS))
        refresh(client, "kept")
        index_and_load(client, "kept")
        client.close()
    with pymtable.serve(**options) as server:
        client = MilvusClient(server.uri, token="sesame")
        assert count(client, "kept") == 18
        client.close()
    with pytest.raises(pymtable.InvalidArgument, match="empty"):
        pymtable.serve(token="")


def test_a_server_leaves_ctrl_c_to_python(small):
    code = """
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
with pymtable.serve(sys.argv[1]) as server:
    try:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(50)
    except KeyboardInterrupt:
        import http.client
        connection = http.client.HTTPConnection(server.uri.removeprefix("http://"))
        connection.request("POST", "/v2/vectordb/collections/list", "{}")
        print(connection.getresponse().read().decode())
"""
    assert '["docs"]' in script_output(code, small[1])


@pytest.mark.parametrize("arguments", [["query", "--format", "csv"], ["count", "--filter", "id >"]])
def test_the_command_is_the_program(small, arguments):
    command = [sys.executable, "-m", "pymtable", *arguments, small[1]]
    env = {**os.environ, "PYTHONPATH": FOLDER}
    ours = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    native = run(*arguments, small[1])
    assert ours.stdout or ours.stderr
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        native.returncode,
        native.stdout,
        native.stderr,
    )


def test_importing_is_light():
    code = "print(pymtable.__version__, {'numpy', 'pyarrow', 'ray'} & set(sys.modules))"
    assert script_output(code) == f"{output('--version').split()[1]} set()\n"


def test_a_locale_with_a_decimal_comma_changes_nothing(tmp_path):
    rules = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    subprocess.run(["localedef", "--quiet", "-c", tmp_path / "comma"], input=rules, text=True)
    default = {"default_value": {"double_data": "0.25"}}
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "late", "Double", nullable=True, extra=default)])
    bucket.add_segment({"id": [1]})
    code = """
import json, locale, urllib.request
locale.setlocale(locale.LC_NUMERIC, "comma")
print(locale.str(0.5), pymtable.open(sys.argv[1]).to_pylist())
with pymtable.serve(sys.argv[1]) as server:
    body = {"collectionName": "docs", "filter": "late < 2.6e-1", "outputFields": ["late"]}
    url = server.uri + "/v2/vectordb/entities/query"
    print(json.load(urllib.request.urlopen(url, json.dumps(body).encode()))["data"])
"""
    row = "[{'id': 1, 'late': 0.25}]"
    env = os.environ | {"LOCPATH": str(tmp_path)}
    assert script_output(code, bucket.snapshot(), env=env) == f"0,5 {row}\n{row}\n"


def test_a_locale_with_other_capitals_changes_nothing(tmp_path):
    """In Turkish, I is not the capital of i. Python adopts the user's letters when it starts."""
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr"], check=True)
    write(tmp_path / "naïve" / "a.parquet", {"id": [1, 2], "vec": [[1.0, 0.0], [3.0, 4.0]]})
    bucket = Bucket(tmp_path / "bucket", [INT_KEY])
    bucket.add_segment({"id": [1, 2, 3]})
    code = """
import locale, pathlib
print(locale.setlocale(locale.LC_CTYPE), pymtable.open(sys.argv[1]).count("id IN [1, 3]"))
table = pymtable.open(next(pathlib.Path(sys.argv[2]).glob("na*ve")))
print(table.search([[1, 1]], 1, metric="ip", fields=["id"]).to_pylist()[0]["id"])
"""
    env = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "tr", "PYTHONUTF8": "1"}
    assert script_output(code, bucket.snapshot(), tmp_path, env=env) == "tr 2\n2\n"
