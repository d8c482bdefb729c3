"""What the benchmarks share: turns, tuning to a recall, and tables."""

import mmap
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vector_sets import recall

CORES = len(os.sched_getaffinity(0))
THREADS = sorted({1, CORES})
SLACK = 1.4  # Single timings vary by less.


class Outcome(NamedTuple):
    ours: float
    theirs: float
    peer: int  # Which of them was the fastest.
    share: float  # Our time, of theirs.


def refresh_free_memory(size: int) -> None:
    """A hypervisor takes back pages that have been free for two seconds, and they then cost ten
    times as much to touch. Without this, a turn's time depends on what the last one freed."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        block[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)


def timed(task: Callable[..., object], *arguments: Any, fresh_bytes: int = 0) -> float:
    """Its seconds. `fresh_bytes` is about how much new memory it touches."""
    if fresh_bytes:
        refresh_free_memory(fresh_bytes)
    start = time.perf_counter()
    task(*arguments)
    return time.perf_counter() - start


def take_turns(
    ours: Callable[[], float], peers: Sequence[Callable[[], float]], rounds: int, warm_up: int = 1
) -> Outcome:
    """Each task gives its seconds. The outcome has medians."""

    def turn(task: Callable[[], float]) -> float:
        time.sleep(0.05)  # The other side's threads may still be spinning.
        return task()

    table = [[turn(task) for task in [ours, *peers]] for _ in range(warm_up + rounds)]
    mine, *others = zip(*table[warm_up:], strict=True)
    best = min(others, key=statistics.median)
    share = statistics.median(a / b for a, b in zip(mine, best, strict=True))
    return Outcome(statistics.median(mine), statistics.median(best), others.index(best), share)


@dataclass
class Candidate:
    """A way to search, whose effort, such as nprobe or ef, trades speed for recall."""

    family: str
    name: str
    search: Callable[[int], tuple[float, Any]]  # From an effort to seconds and keys.
    least: int
    most: int
    trials: dict[int, tuple[float, float]] = field(default_factory=dict)  # Seconds and recall.

    def trial(self, effort: int, truth: Any) -> tuple[float, float]:
        if effort not in self.trials:
            seconds, keys = self.search(effort)
            self.trials[effort] = seconds, recall(truth, keys)
        return self.trials[effort]

    def least_effort(self, truth: Any, wanted: float, patience: float) -> int | None:
        """To within 3%. None if the recall is out of reach, or takes more than so many seconds."""
        low, high = self.least - 1, self.least
        while self.trial(high, truth)[1] < wanted:
            if high >= self.most or self.trial(high, truth)[0] > patience:
                return None
            low, high = high, min(2 * high, self.most)
        while high - low > max(1, 0.03 * high):
            middle = (low + high) // 2
            if self.trial(middle, truth)[1] >= wanted:
                high = middle
            elif self.trial(low := middle, truth)[0] > patience:
                return None
        return high


@dataclass
class Setting:
    candidate: Candidate
    effort: int

    def __call__(self) -> float:
        return self.candidate.search(self.effort)[0]


def finalists(candidates: Sequence[Candidate], truth: Any, wanted: float) -> list[Setting]:
    """The fastest few at the recall, fastest first. None is tuned on once it is far behind."""
    timed: list[tuple[float, Setting]] = []
    for candidate in candidates:
        effort = candidate.least_effort(truth, wanted, SLACK * timed[0][0] if timed else 60)
        if effort is not None:
            timed.append((candidate.trials[effort][0], Setting(candidate, effort)))
            timed.sort(key=lambda pair: pair[0])
    if not timed:
        raise SystemExit(f"{candidates[0].family} does not reach a recall of {wanted}")
    return [setting for seconds, setting in timed[:3] if seconds <= SLACK * timed[0][0]]


class Table:
    """Its last column is a result, in bold where it misses its target."""

    def __init__(self, *headings: str) -> None:
        self.rows, self.met = [headings, ("---",) * len(headings)], True

    def add(self, *cells: Any, result: float | str, met: bool = True) -> None:
        text = result if isinstance(result, str) else f"{result:.2f}"
        self.rows.append((*map(str, cells), text if met else f"**{text}**"))
        self.met &= met

    def show(self) -> bool:
        print(*(f"| {' | '.join(row)} |" for row in self.rows), "", sep="\n", flush=True)
        return self.met
