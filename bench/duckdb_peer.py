"""DuckDB on a snapshot's own files. It is told which they are, and the deleted keys."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from contest import CORES
from support import duck
from support.encodings import Field


def connect() -> Any:
    """Free to reorder rows, and without a cache, as mtable is."""
    return duck.connect(
        threads=CORES, preserve_insertion_order=False, enable_external_file_cache=False
    )


@dataclass
class Stored:
    source: Path
    fields: list[Field]
    files: list[list[Path]]  # For each segment, that of each column group.
    deleted: Any

    def rows(self, peer: Any, name: str) -> str:
        """SQL for the live rows."""
        peer.register(f"{name}_deleted", pa.table({"id": self.deleted}))
        columns = ", ".join(f'"{field.id}" as {field.name}' for field in self.fields)
        parts = [
            f"select {columns} from " + " positional join ".join(f"'{path}'" for path in groups)
            for groups in self.files
        ]
        return f"(select * from ({' union all '.join(parts)}) anti join {name}_deleted using (id))"
