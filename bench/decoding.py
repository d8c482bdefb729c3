"""Decoding a column of a Parquet folder, against pyarrow on the same files and threads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from contest import THREADS, Table, refresh_free_memory, take_turns, timed
from datasets import kept
from driver import Driver
from support import duck

Reading = Callable[[Path, str], int]
FILES, SCALAR_ROWS, VECTOR_ROWS, DIM = 4, 2_000_000, 50_000, 256
WRITERS: dict[str, Callable[[Any, Path], object]] = {
    "pyarrow": pq.write_table,
    "Polars": lambda rows, path: pl.DataFrame(rows).write_parquet(path),
    "DuckDB": lambda rows, path: duck.connect().from_arrow(rows).write_parquet(str(path)),
}


def scalars(noise: np.random.Generator) -> Any:
    words = pa.array([f"word number {number}" for number in range(1000)])
    numbers = noise.integers(0, 2**40, SCALAR_ROWS)
    return pa.table(
        {
            "int64": numbers,
            "int16": (numbers % 3000).astype(np.int16),
            "double with nulls": pa.array(noise.normal(size=SCALAR_ROWS), mask=numbers % 10 == 0),
            "few strings": words.take(numbers % 1000),
            "distinct strings": pa.array(numbers).cast(pa.string()),
        }
    )


def vectors(noise: np.random.Generator) -> Any:
    values = noise.normal(size=VECTOR_ROWS * DIM)
    ends = np.arange(VECTOR_ROWS + 1, dtype=np.int32) * DIM
    return pa.table(
        {
            "list of float": pa.ListArray.from_arrays(ends, values.astype(np.float32)),
            "list of double": pa.ListArray.from_arrays(ends, values),
        }
    )


def write(make: Callable[[Any], Any], writer: str, folder: Path) -> Path:
    """With the writer's own defaults."""
    (files := folder / "files").mkdir()
    for number in range(FILES):
        WRITERS[writer](make(np.random.default_rng(number)), files / f"{number}.parquet")
    return files


def time_pyarrow(read: Reading, folder: Path, column: str, rows: int) -> float:
    def checked() -> None:
        assert read(folder, column) == rows

    return timed(checked, fresh_bytes=1 << 30)


def whole(folder: Path, column: str) -> int:
    threads = pa.cpu_count() > 1
    return len(pq.read_table(folder, columns=[column], use_threads=threads, memory_map=True))


def in_batches(folder: Path, column: str, rows: int) -> int:
    options = {"batch_size": rows, "use_threads": pa.cpu_count() > 1}
    return sum(map(len, ds.dataset(folder).to_batches(columns=[column], **options)))


def time_mtable(driver: Driver, threads: int, column: str, rows: int) -> float:
    refresh_free_memory(1 << 30)
    seconds, found = driver.ask("decode", threads, column)
    assert found == [rows]
    return seconds


def run(build: Path, data: Path) -> bool:
    table = Table("Column", "Writer", "Threads", "mtable, ms", "pyarrow, ms", "Speed (at least 1)")
    for make, batch in ((scalars, 65536), (vectors, 1024)):
        for writer in WRITERS:
            folder = kept(data / f"decoding-{make.__name__}-{writer}", partial(write, make, writer))
            files = ds.dataset(folder)
            with Driver.of_mtable(build, folder, 1) as driver:
                for column, threads in ((c, t) for c in files.schema.names for t in THREADS):
                    pa.set_cpu_count(threads)
                    case = column, files.count_rows()
                    ways: list[Reading] = [whole, partial(in_batches, rows=batch)]
                    peers = [partial(time_pyarrow, way, folder, *case) for way in ways]
                    outcome = take_turns(partial(time_mtable, driver, threads, *case), peers, 3)
                    times = (f"{1000 * seconds:.0f}" for seconds in outcome[:2])
                    speed = 1 / outcome.share
                    table.add(column, writer, threads, *times, result=speed, met=speed >= 1)
    return table.show()
