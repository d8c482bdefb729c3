"""Drives tests/preload/file_faults.c."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from support.processes import preloading, wait_until

FAIL_ONCE, DISK_FULL, KILL = 1, 2, 3
OPERATIONS, FAULT_AT, FAULT, GATE, WAITING = range(5)


class FileFaults:
    def __init__(self, library: Path, scratch: Path, data_dir: Path, sources: Path) -> None:
        self._reads = scratch / "reads.log"
        self._reads.touch()
        self._control = np.memmap(scratch / "control", np.int64, "w+", shape=5)
        self.open_gate()
        self.env = {
            **preloading(library),
            "FILE_FAULTS_CONTROL": str(scratch / "control"),
            "FILE_FAULTS_READS": str(self._reads),
            "FILE_FAULTS_DATA": str(data_dir),
            "FILE_FAULTS_SOURCE": str(sources),
        }

    def arm(self, fault: int, at: int) -> None:
        self._control[:GATE] = [0, at, fault]

    def disarm(self) -> bool:
        """Tells whether the fault was reached."""
        self._control[FAULT] = 0
        return bool(self._control[OPERATIONS] >= self._control[FAULT_AT])

    def close_gate(self, after_reads: int = 0) -> None:
        self._control[GATE] = after_reads

    def open_gate(self) -> None:
        self._control[GATE] = -1

    def wait_until_held(self) -> None:
        wait_until(lambda: not self._control[GATE] and self._control[WAITING], pause=0.001)

    def take_reads(self) -> list[tuple[Path, int, int]]:
        """The (path, offset, size) of each read of the source since the last call."""
        lines = [line.split(" ", 2) for line in self._reads.read_text().splitlines()]
        self._reads.write_text("")
        return [(Path(path), int(offset), int(size)) for offset, size, path in lines]

    def take_chunks_read(self) -> set[tuple[Path, int, str]]:
        """The (file, row group, column) of each column chunk that a read touched."""
        footers: dict[Path, Any] = {}
        found = set()
        for path, offset, size in self.take_reads():
            if path.suffix != ".parquet":
                continue
            footer = footers[path] = footers.get(path) or pq.read_metadata(path)
            for group in range(footer.num_row_groups):
                for index in range(footer.num_columns):
                    chunk = footer.row_group(group).column(index)
                    start = chunk.dictionary_page_offset or chunk.data_page_offset
                    if offset < start + chunk.total_compressed_size and start < offset + size:
                        found.add((path, group, chunk.path_in_schema))
        return found
