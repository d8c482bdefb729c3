"""Approximate top-10 at a given recall, 100 queries a call, beside the best of faiss's indexes."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import faiss

import recall_plot
from contest import CORES, THREADS, Candidate, Setting, Table, finalists, take_turns
from driver import Driver
from faiss_indexes import Indexes, build_fast_scan
from support.processes import resident_bytes
from vector_sets import VectorSet, recall, vector_sets

CALL, ROUNDS, BUILD_ROUNDS = 100, 5, 3
RECALLS, KEPT = (0.95, 0.99), (0.5, 0.01, 0.001)
TARGET, FILTERED_TARGET, MEMORY_TARGET = 1.5, 2.0, 0.5
MOST_LISTS, PLOTTED_WIDTHS = 16384, (10, 20, 40, 80, 160)


@dataclass
class Case:
    label: str
    file: str
    count: int
    filter: str = ""
    mask: Any = None


def cases(data: VectorSet) -> Iterator[Case]:
    yield Case("", "queries", len(data.queries()))
    for column, file, words in (("draw", "queries", ""), ("far", "together", ", far")):
        for share in KEPT:
            rows = round(share * data.rows)
            label, mask = f"{100 * share:g}%{words}", data.live(column) < rows
            yield Case(label, file, CALL, f"{column} < {rows}", mask)


def ask(driver: Driver, data: VectorSet, case: Case, nprobe: int) -> tuple[float, list[int]]:
    file = data.folder / f"{case.file}.f32"
    seconds, keys = driver.ask(
        "search", "IP", CALL, case.count // CALL, file, nprobe, 0, case.filter
    )
    if case.mask is not None and not set(keys) <= set(data.live("id")[case.mask].tolist()):
        raise SystemExit(f"a hit does not match {case.filter}")
    return seconds, keys


@dataclass
class Match:
    """The settings with which both sides reach a recall."""

    case: Case
    wanted: float
    nprobe: int
    peers: list[Setting]


@contextmanager
def indexed(build: Path, data: VectorSet, *options: Path | str) -> Iterator[dict[int, Driver]]:
    """A process for each number of threads."""
    with ExitStack() as stack:
        drivers = {}
        for threads in THREADS:
            drivers[threads] = Driver.of_mtable(build, data.source, threads, *options)
            stack.enter_context(drivers[threads]).ask("index", "AUTOINDEX", "IP")
        yield drivers


class Contest:
    def __init__(self) -> None:
        rates = (
            "Vectors",
            "Threads",
            "mtable, queries/s",
            "faiss, queries/s",
            "faiss's best",
            "Ratio",
        )
        self.plain = Table("Set", "Recall", *rates)
        self.filtered = Table("Set", "Rows kept", "Recall", *rates)
        self.builds = Table("Set", "Threads", "mtable, s", "faiss, s", "faiss's index", "Share")
        self.untuned = Table("Set", "Least recall with a filter", "Recall")
        self.memory = Table("Set", "Resident, MB", "Raw vectors, MB", "Share")
        self.curves: dict[str, list[Candidate]] = {}

    def tune(
        self, data: VectorSet, case: Case, ours: Driver, peer: Indexes
    ) -> tuple[list[Match], float]:
        """Also gives our recall without tuning."""
        queries = data.queries(case.file)[: case.count]
        truth = data.truth(queries, case.mask)
        mine = Candidate("mtable", "mtable", partial(ask, ours, data, case), 1, MOST_LISTS)
        theirs = list(peer.candidates(queries.reshape(-1, CALL, data.dim), case.mask))
        matches = [
            Match(
                case,
                wanted,
                finalists([mine], truth, wanted)[0].effort,
                finalists(theirs, truth, wanted),
            )
            for wanted in RECALLS
        ]
        if not case.filter:
            self.curves[data.name] = [mine, *theirs]
            for graph in (candidate for candidate in theirs if "HNSW" in candidate.family):
                for width in PLOTTED_WIDTHS:
                    graph.trial(width, truth)
        return matches, recall(truth, mine.search(0)[1])

    def race(self, data: VectorSet, match: Match, place: str, ours: dict[int, Driver]) -> None:
        case = match.case

        def seconds_of(driver: Driver) -> float:
            return ask(driver, data, case, match.nprobe)[0]

        for threads, driver in ours.items():
            faiss.omp_set_num_threads(threads)
            result = take_turns(partial(seconds_of, driver), match.peers, ROUNDS)
            rates = (f"{case.count / seconds:,.0f}" for seconds in result[:2])
            cells = match.wanted, place, threads, *rates, match.peers[result.peer].candidate.name
            ratio = 1 / result.share
            if case.filter:
                met = ratio >= FILTERED_TARGET
                self.filtered.add(data.name, case.label, *cells, result=ratio, met=met)
            else:
                self.plain.add(data.name, *cells, result=ratio, met=ratio >= TARGET)

    def build(self, build: Path, data: VectorSet, peer: Indexes) -> None:
        """Against the quickest to build of the inverted files that reach every recall."""
        reaching = {
            candidate.name.split(", ")[0]
            for candidate in self.curves[data.name]
            if any(found >= max(RECALLS) for _, found in candidate.trials.values())
        }
        recipe = min(reaching & peer.fast_scans.keys(), key=lambda r: peer.fast_scans[r][0])

        def ours(threads: int) -> float:
            with Driver.of_mtable(build, data.source, threads) as driver:
                return driver.ask("index", "AUTOINDEX", "IP")[0]

        for threads in THREADS:
            faiss.omp_set_num_threads(threads)
            theirs = [lambda: build_fast_scan(peer.vectors, recipe)[0]]
            result = take_turns(partial(ours, threads), theirs, BUILD_ROUNDS, warm_up=0)
            cells = data.name, threads, f"{result.ours:.1f}", f"{result.theirs:.1f}", recipe
            self.builds.add(*cells, result=result.share, met=result.share <= 1)

    def weigh(self, data: VectorSet, drivers: list[Driver]) -> None:
        """The larger of the process that built the index and those that found it in the cache."""
        resident = max(resident_bytes(driver.process.pid) for driver in drivers)
        raw = 4 * data.rows * data.dim
        cells = data.name, f"{resident / 1e6:,.0f}", f"{raw / 1e6:,.0f}"
        self.memory.add(*cells, result=resident / raw, met=resident <= MEMORY_TARGET * raw)

    def run(self, build: Path, data: VectorSet) -> None:
        faiss.omp_set_num_threads(CORES)
        peer = Indexes(data)
        with tempfile.TemporaryDirectory(dir=build) as cache:
            with indexed(build, data, cache) as ours:
                tuned = [self.tune(data, case, ours[CORES], peer) for case in cases(data)]
                matches = [match for some, _ in tuned for match in some]
                for match in matches:
                    self.race(data, match, "cache", ours)
                self.weigh(data, list(ours.values()))
            with indexed(build, data, cache, "in-memory") as ours:
                for match in matches:
                    self.race(data, match, "memory", ours)
        plain, *filtered = (untuned for _, untuned in tuned)
        self.untuned.add(data.name, f"{min(filtered):.2f}", result=plain, met=plain >= 0.95)
        self.build(build, data, peer)


def run(build: Path, data: Path) -> bool:
    contest = Contest()
    for vectors in vector_sets(data):
        contest.run(build, vectors)
    recall_plot.draw(contest.curves, build / "recall.svg")
    tables = contest.plain, contest.filtered, contest.untuned, contest.builds, contest.memory
    return all([table.show() for table in tables])  # noqa: C419  Each is shown.
