"""Running a server: probes, metrics, logs, the environment, and stopping."""

import json
import os
import subprocess
import time
from datetime import datetime

import pytest
from h2 import events
from pymilvus.grpc_gen import milvus_pb2

from support.common import FIELDS, bucket_with, count, error_of, refused
from support.paths import MTABLE
from support.peers import LIST, SERVICE, Http2, connect, fetch, framed, metrics, read_to_end
from support.processes import free_port, is_listening, wait_until
from support.proxy import error
from support.server import Server, open_collection, try_refresh


def free_address():
    return f"127.0.0.1:{free_port()}"


@pytest.mark.parametrize("stopped", [False, True], ids=["loads", "is stopped"])
def test_readiness_and_calls_wait_for_the_mirrors(remote, stopped):
    address, held = free_address(), [True]
    remote.proxy.fault = lambda _: wait_until(lambda: not held)
    command = [MTABLE, "serve", remote.source, "--listen", address]
    with subprocess.Popen(command, env=remote.env()) as process:
        try:
            wait_until(lambda: is_listening(address))
            assert fetch(address, "/healthz") == (200, "OK\n")
            assert fetch(address, "/readyz") == (503, "loading\n")
            with Http2(address) as early:
                early.finish(early.begin(LIST, "application/json"), b"{}")
                wait_until(lambda: metrics(address)["mtable_requests_waiting"] == 1)
                assert fetch(address, LIST, {}, Request_Timeout="0.1")[0] == 408
                if not stopped:
                    held.clear()
                    assert json.loads(early.wait_for(events.DataReceived).data)["data"] == ["docs"]
                    wait_until(lambda: fetch(address, "/readyz") == (200, "OK\n"))
                process.terminate()
                assert process.wait(60) == 0
        finally:
            held.clear()
            process.kill()


def test_readiness_waits_for_collections_that_were_loaded(remote, serve):
    remote.open((first := serve(*remote.allow)).client(), "docs")
    first.stop()
    held = [True]
    remote.proxy.fault = lambda _: wait_until(lambda: not held)
    server = serve(*remote.allow, "--cache-size", 0)
    assert fetch(server.address, "/readyz")[0] == 503
    held.clear()
    wait_until(lambda: fetch(server.address, "/readyz")[0] == 200)
    assert server.client().get_load_state("docs")["state"].name == "Loaded"


def test_metrics_count_what_happened(remote, serve):
    environment = {"MTABLE_CACHE_DIR": str(remote.cache)}
    server, began = serve(*remote.allow, env=environment), time.time()
    remote.open(client := server.client(), "docs")
    ended = time.time()
    for _ in range(3):
        count(client, "docs")
    with refused(1100):
        count(client, "docs", "id >")
    remote.proxy.fault = lambda _: error(403, "AccessDenied")
    try_refresh(client, "docs")
    fetch(server.address, "/absent")
    wait_until(
        lambda: metrics(server.address)["mtable_store_requests_total"] == len(remote.proxy.requests)
    )
    now = metrics(server.address)
    assert now["mtable_store_received_bytes_total"] >= 1000
    assert [now["mtable_requests_total", "Query", code] for code in ("0", "1100")] == [3, 1]
    assert now["mtable_requests_total", "unknown", "1100"] >= 1
    assert now["mtable_request_duration_seconds_count", "Query"] == 4
    assert now["mtable_request_duration_seconds_bucket", "Query", "30"] == 4
    assert 0 < now["mtable_request_duration_seconds_sum", "Query"] < time.time() - ended
    assert now["mtable_refresh_failures_total"] == 1
    assert now["mtable_cache_misses_total"] > 0
    assert 0 < now["mtable_memory_used_bytes"] < now["process_resident_memory_bytes"]
    server.stop()

    server = serve(*remote.allow, env=environment)
    assert count(server.client(), "docs") == 18
    least, now = time.time() - ended, metrics(server.address)
    assert (
        least - 0.01
        <= now["mtable_refresh_age_seconds", "default", "docs"]
        <= time.time() - began + 0.01
    )
    assert now["mtable_cache_hits_total"] > 0


def test_logs_as_json(small, tmp_path):
    address, odd = free_address(), tmp_path / 'a "quoted"\nfolder'
    command = [MTABLE, "serve", "--listen", address, "--log-format", "json", "--data-dir", odd]
    with subprocess.Popen([*command, "--log-level", "debug"], stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: is_listening(address))
            fetch(address, LIST, {})
        finally:
            process.terminate()
        lines = [json.loads(line) for line in process.stderr]
    assert {line["level"] for line in lines} == {"debug", "info", "warning"}
    assert any('"quoted"' in line["message"] for line in lines)
    assert any(line["message"].startswith(f"{LIST}: code 0") for line in lines)
    logged = datetime.strptime(lines[0]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(logged.timestamp() - time.time()) < 600
    only = json.loads(
        error_of(*command[1:], small[1], tmp_path / "absent.json", "--log-level", "error")
    )
    assert only["level"] == "error" and "absent.json" in only["message"]


def test_options_from_the_environment(small, tmp_path):
    source = small[1]
    (tmp_path / "token").write_text("t")
    variables = {
        "MTABLE_SOURCE": f"a={source}\r\nb={source}\n",
        "MTABLE_ALLOW": f"{tmp_path / 'bucket'}\n{tmp_path / 'data'}",
        "MTABLE_DATA_DIR": str(tmp_path / "kept"),
        "MTABLE_TOKEN_FILE": str(tmp_path / "token"),
        "MTABLE_VECTORS_IN_MEMORY": "True",
        "MTABLE_THREADS": "",
        "MTABLE_LISTEN": "the command line wins",
        "MTABLE_PORT": "tcp://10.0.0.1:19530",  # Kubernetes sets it for a service named mtable.
    }
    (tmp_path / "data").mkdir()
    with Server(MTABLE, env=variables) as server:
        open_collection(client := server.client(token="t"), "c", source, FIELDS)
        assert [count(client, name) for name in client.list_collections()] == [18, 18, 18]
        assert fetch(server.address, LIST, {})[0] == 401
    assert any((tmp_path / "kept").iterdir())
    for name, value in {"MTABLE_MEMORY": "lots", "MTABLE_LEND_CREDENTIALS": "maybe"}.items():
        assert name in error_of("serve", "--listen", "127.0.0.1:0", env={**os.environ, name: value})


def test_sigterm_lets_calls_finish_and_takes_no_more(serve):
    server = serve()
    with (
        connect(server.address) as rest,
        Http2(server.address) as idle,
        Http2(server.address) as grpc,
    ):
        rest.sendall(
            f"POST {LIST} HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        rest.recv(100)
        stream = grpc.begin(SERVICE + "GetVersion")
        for peer in (idle, grpc):
            peer.ping()
        server.process.terminate()
        assert idle.wait_for(events.ConnectionTerminated).error_code == 0
        assert not is_listening(server.address)
        grpc.finish(
            stream, framed(b"")
        )  # Before it reads the GOAWAY, after which h2 sends nothing.
        last_words = read_to_end(grpc.socket)
        goaway = bytes([0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, stream, 0, 0, 0, 0])
        assert last_words.startswith(goaway) and b"mtable" in last_words
        rest.sendall(b"{}")
        reply = read_to_end(rest)
        assert b"Connection: close" in reply and b'"code":0' in reply
        assert server.process.wait(60) == 0


def test_a_drain_has_a_limit(serve):
    server = serve("--drain-timeout", 0.2, "--peer-timeout", 600)
    with Http2(server.address) as peer:
        peer.begin(SERVICE + "GetVersion")
        peer.ping()
        server.stop()
        assert server.process.returncode == 0


def test_a_drain_waits_for_a_reply_to_be_read(serve, tmp_path):
    server = serve(bucket_with(tmp_path, range(40_000)).snapshot())
    query = milvus_pb2.QueryRequest(collection_name="docs", expr="id >= 0", output_fields=["*"])
    with Http2(server.address) as peer:
        stream = peer.begin(SERVICE + "Query")
        for window in (None, stream):
            peer.h2.increment_flow_control_window(1 << 24, window)
        peer.finish(stream, framed(query.SerializeToString()))
        peer.wait_for(events.ResponseReceived)
        server.process.terminate()
        data = b""
        while more := peer.socket.recv(1 << 15):
            data += more
            peer.socket.sendall(bytes([0, 0, 4, 8, 0, 0, 0, 0, 0, 0, 0, 0, 1]))  # A WINDOW_UPDATE.
            time.sleep(0.005)
    assert any(
        isinstance(event, events.TrailersReceived)
        for event in peer.events + peer.h2.receive_data(data)
    )
    assert server.process.wait(60) == 0


def test_a_follower_is_not_ready_without_a_sound_snapshot(small):
    bucket, _ = small
    (damaged := bucket.segments[0].data_files[0]).rename(aside := bucket.folder / "aside")
    with Server(MTABLE, "--follow", bucket.folder, "--follow-interval", 0.01) as server:
        assert fetch(server.address, "/readyz")[0] == 503
        aside.rename(damaged)
        wait_until(lambda: fetch(server.address, "/readyz")[0] == 200)
        assert count(server.client(), "docs") == 18
