"""What the server adds to a search, how searches scale, and what overload does."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from contest import Table, take_turns
from driver import Driver
from support.peers import own_channel, service
from support.processes import cpu_seconds
from support.server import Server, create_index
from support.soak import search_request
from vector_sets import VectorSet, vector_sets

ROUNDS, BUSY = 7, 4
MOST_OVERHEAD_US, LEAST_SCALING, DEADLINE, OVERLOAD_SECONDS = 100, 1.7, 2.0, 15


def cpu_of(process: Any, task: Callable[[], object]) -> float:
    before = cpu_seconds(process.pid)
    task()
    return cpu_seconds(process.pid) - before


@contextmanager
def serving(build: Path, data: VectorSet, cache: str, kind: str, *options: Any) -> Iterator[Any]:
    environment = {"MTABLE_CACHE_DIR": cache}
    with (
        Server(build / "mtable", data.source, *options, env=environment) as server,
        own_channel(server.address) as channel,
    ):
        create_index(server.client(), "docs", "vec", kind, "IP", wait=True)
        yield server, service(channel)


def measure_overhead(build: Path, data: VectorSet, cache: str, table: Table) -> None:
    requests = [search_request("docs", query) for query in data.queries()]
    with (
        serving(build, data, cache, "AUTOINDEX", "--threads", 1) as (server, stub),
        Driver.of_mtable(build, data.source, 1, cache) as driver,
    ):
        driver.ask("index", "AUTOINDEX", "IP")
        direct = partial(driver.ask, "search", "IP", 1, len(requests), data.folder / "queries.f32")

        def remote() -> list[int]:
            return [
                key for request in requests for key in stub.Search(request).results.ids.int_id.data
            ]

        if remote() != direct()[1]:
            raise SystemExit("the server and the library give different hits")
        result = take_turns(
            partial(cpu_of, server.process, remote),
            [partial(cpu_of, driver.process, direct)],
            ROUNDS,
        )
    served, own = (1e6 * seconds / len(requests) for seconds in result[:2])
    table.add(
        data.name,
        f"{served:.0f}",
        f"{own:.0f}",
        result=served - own,
        met=served - own <= MOST_OVERHEAD_US,
    )


def measure_scaling(build: Path, data: VectorSet, cache: str, table: Table) -> None:
    count, file = len(data.queries()), data.folder / "queries.f32"
    with Driver.of_mtable(build, data.source, 1, cache) as driver:
        driver.ask("index", "AUTOINDEX", "IP")

        def seconds(callers: int) -> float:
            return driver.ask("callers", callers, "IP", 1, count, file)[0]

        result = take_turns(partial(seconds, 2), [partial(seconds, 1)], ROUNDS)
    rates = (f"{count / seconds:,.0f}" for seconds in (result.theirs, result.ours))
    table.add(data.name, *rates, result=1 / result.share, met=1 / result.share >= LEAST_SCALING)


def in_waves(stub: Any, requests: list[Any], width: int) -> float:
    """Searches a second, with so many under way at a time."""
    start, calls = time.perf_counter(), list[Any]()
    for request in requests:
        if len(calls) >= width:
            calls[-width].result()
        calls.append(stub.Search.future(request))
    if any(call.result().status.code for call in calls):
        raise SystemExit("a search failed")
    return len(requests) / (time.perf_counter() - start)


def at_rate(stubs: list[Any], requests: list[Any], rate: float) -> dict[str, list[float]]:
    """The seconds that calls took, by their outcome. They are sent whatever becomes of others."""
    outcomes: dict[str, list[float]] = {"answered": [], "refused": [], "late": []}

    def note(began: float, call: Any) -> None:
        code = call.result().status.code if call.code() == grpc.StatusCode.OK else None
        outcomes[{0: "answered", BUSY: "refused", None: "late"}[code]].append(
            time.perf_counter() - began
        )

    start, calls = time.perf_counter(), []
    for i in range(int(rate * OVERLOAD_SECONDS)):
        time.sleep(max(0, start + i / rate - time.perf_counter()))
        began = time.perf_counter()
        calls.append(
            stubs[i % len(stubs)].Search.future(requests[i % len(requests)], timeout=DEADLINE)
        )
        calls[-1].add_done_callback(partial(note, began))
    if time.perf_counter() - start > 1.05 * OVERLOAD_SECONDS:
        raise SystemExit("the client could not send at that rate")
    time.sleep(DEADLINE + 1)
    return outcomes


def measure_load(build: Path, data: VectorSet, cache: str, sharing: Table, overload: Table) -> None:
    plain = [search_request("docs", query) for query in data.queries()[:400]]
    # So heavy that the client, which shares the processors, can send twice what is answered.
    size = max(2, 10**9 // (data.rows * data.dim))
    batches = [search_request("docs", data.queries()[i : i + size]) for i in range(200)]
    with (
        serving(build, data, cache, "FLAT") as (server, stub),
        own_channel(server.address) as second,
    ):
        alone, together = (
            statistics.median(in_waves(stub, plain, width) for _ in range(3)) for width in (1, 32)
        )
        sharing.add(
            data.name,
            f"{alone:,.0f}",
            f"{together:,.0f}",
            result=together / alone,
            met=together > alone,
        )
        sustained = in_waves(stub, batches, 32)
        outcomes = at_rate([stub, service(second)], batches, 2 * sustained)
    answered, refused, late = outcomes.values()
    waits = (f"{1000 * np.percentile(times or [np.nan], 99):.0f}" for times in (answered, refused))
    kept_up = len(answered) / OVERLOAD_SECONDS / sustained
    overload.add(
        data.name,
        f"{2 * sustained:.0f}",
        *map(len, outcomes.values()),
        *waits,
        result=kept_up,
        met=bool(refused) and not late,
    )


def run(build: Path, data: Path) -> bool:
    overhead = Table("Set", "Over gRPC, µs of CPU", "Through mtable.h", "Difference")
    scaling = Table("Set", "One caller, searches/s", "Two callers", "Ratio")
    sharing = Table("Set", "One at a time, exact searches/s", "32 at a time", "Ratio")
    overload = Table(
        "Set",
        "Sent/s",
        "Answered",
        "Refused",
        "Timed out",
        "Answer's p99, ms",
        "Refusal's p99, ms",
        "Answered, of what is sustainable",
    )
    for vectors in vector_sets(data):
        with tempfile.TemporaryDirectory(dir=build) as cache:
            measure_overhead(build, vectors, cache, overhead)
            measure_scaling(build, vectors, cache, scaling)
            measure_load(build, vectors, cache, sharing, overload)
    return all([table.show() for table in (overhead, scaling, sharing, overload)])  # noqa: C419
