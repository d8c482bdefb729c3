"""What a fragment of 100,000 x 768 costs a task, and Ray on two nodes beside one process."""

import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import audits
import pymtable
from contest import Table, take_turns, timed
from datasets import Clusters, kept
from pymtable._parts import split
from support.cluster import two_nodes

# isort: split
import pymtable.ray

ROUNDS, BATCHES, MOST_SHARE = 3, (1, 100, 1000), 1.5


def show_costs(source: Path, queries: Any) -> None:
    print(f"Splitting takes {timed(lambda: split(source, {'cache_size': 0})):.3f} s.")
    opener, parts, _ = split(source, {"cache_size": 0})
    print(f"A part's description has {len(parts[0].description)} bytes.\n")
    works: dict[str, Callable[[pymtable.Table], object]] = {
        "Open": len,
        "Open and read": lambda table: sum(map(len, table.to_reader())),
        **{
            f"Open and search a batch of {count:,}": partial(
                pymtable.Table.search, vectors=queries[:count], metric="COSINE"
            )
            for count in BATCHES
        },
    }

    def on_part(work: Callable[[pymtable.Table], object], description: bytes) -> None:
        work(opener.open(description))

    costs = Table("For one fragment, on one thread", "Seconds")
    for name, work in works.items():
        seconds = [timed(on_part, work, part.description) for part in parts[:5]]
        costs.add(name, result=f"{statistics.median(seconds):.3f}")
    costs.show()


def run(build: Path, data: Path) -> bool:
    source = kept(data / "audits", audits.write)[0].source
    queries = Clusters(audits.DIM).draw(max(BATCHES))
    show_costs(source, queries)
    hits: dict[str, Any] = {}

    def on_ray() -> None:
        hits["ray"] = pymtable.ray.search(source, queries, metric="COSINE", cache_size=0)

    def alone() -> None:
        table = pymtable.open(source, cache_size=0, threads=2)
        hits["alone"] = table.search(queries, metric="COSINE").to_arrow()

    with two_nodes(os.fspath(build / "python")):
        outcome = take_turns(partial(timed, on_ray), [partial(timed, alone)], ROUNDS)
    if hits["ray"] != hits["alone"]:
        raise SystemExit("Ray's hits differ from those of one process")
    results = Table("Task", "Two nodes of one core, s", "One process of two threads, s", "Share")
    times = f"{outcome.ours:.2f}", f"{outcome.theirs:.2f}"
    name = f"{len(queries):,} queries over 10 fragments"
    results.add(name, *times, result=outcome.share, met=outcome.share <= MOST_SHARE)
    return results.show()
