"""A short soak. CI also runs it under ThreadSanitizer; `make bench BENCH=soak` is the long one."""

from support.peers import metrics
from support.processes import wait_until
from support.soak import Soak

UNDER_WAY = "requests_waiting", "requests_running", "buffered_bytes"


def test_no_wrong_answer_and_nothing_left_behind(serve, tmp_path):
    server = serve()
    done, _ = Soak.prepare(server, tmp_path / "bucket").run(clients=16, seconds=8)
    assert min(done[kind] for kind in ("search", "query", "count", "refresh")) > 0, done

    def is_quiet():
        now = metrics(server.address)
        own = 3  # Two clients of the soak's, and this request.
        return not any(now[f"mtable_{n}"] for n in UNDER_WAY) and now["mtable_connections"] <= own

    wait_until(is_quiet)
