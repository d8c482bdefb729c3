"""Sixty-four clients for ten minutes, while refreshes alternate between two snapshots."""

import statistics
import tempfile
from pathlib import Path

from contest import Table
from support.server import Server
from support.soak import Soak

CLIENTS, SECONDS, MOST_GROWTH = 64, 600, 1.1
FIGURES = {
    "Resident memory, MiB": ("process_resident_memory_bytes", 2**20),
    "Open descriptors": ("process_open_fds", 1),
}


def run(build: Path, data: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=build) as name:
        folder = Path(name)
        options = "--allow", folder, "--data-dir", folder / "data"
        with Server(
            build / "mtable", *options, env={"MTABLE_CACHE_DIR": f"{folder}/cache"}
        ) as server:
            done, samples = Soak.prepare(server, folder / "bucket").run(CLIENTS, SECONDS)
    print(", ".join(f"{number:,} {kind}" for kind, number in done.most_common()), "\n")
    table, fifth = (
        Table("Median of", "Minutes 3 and 4", "Minutes 9 and 10", "Ratio"),
        len(samples) // 5,
    )
    for title, (metric, unit) in FIGURES.items():
        early, late = (
            statistics.median(sample[metric] for sample in part) / unit
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        table.add(
            title,
            f"{early:.0f}",
            f"{late:.0f}",
            result=late / early,
            met=late <= MOST_GROWTH * early,
        )
    return table.show()
