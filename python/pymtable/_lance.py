"""Lance datasets, read by pylance. Each fragment is a part, named by a digest of its files and of
the schema, so any version of the dataset that has that name has the same rows."""

import functools
import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import lance
import numpy as np
import pyarrow as pa

from pymtable._errors import CorruptData, Error, InvalidArgument, SourceError
from pymtable._readers import Place

PARTS = pa.schema(
    {
        "name": pa.string(),
        "rows": pa.int64(),
        "files": pa.list_(pa.string()),
        "deleted": pa.large_list(pa.int64()),
    }
)
MOST_FRAGMENTS = 500_000  # The engine checks too, but only once all are described.
SECRETS = ("secret_access_key", "session_token", "account_key", "sas_key")


@contextmanager
def _explaining(place: Place, about: str = "") -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        message = f"{about}{error}"
        for key, value in place[1]:
            for piece in value.split("&") if key.endswith(SECRETS) else []:
                message = message.replace(piece, "***")
        # Lance has one error for damage and for a store that does not answer.
        raise (SourceError if place[1] else CorruptData)(message) from None


def _open(place: Place, version: int | None) -> Any:
    url, settings = place
    dataset = lance.dataset(url, version, storage_options=dict(settings), index_cache_size_bytes=0)
    if dataset.base_paths():
        raise InvalidArgument("a dataset with files outside its own folder is not supported")
    if len(dataset.fragment_ids()) > MOST_FRAGMENTS:
        raise InvalidArgument(f"the dataset has more than {MOST_FRAGMENTS} fragments")
    return dataset


def _named_fragments(dataset: Any) -> dict[str, Any]:
    columns = [(field.name(), field.id()) for field in dataset.lance_schema.fields()]
    named = {}
    for fragment in dataset.get_fragments():
        facts = fragment.metadata.to_json()
        files = [(file["path"], file["fields"]) for file in facts["files"]]
        text = json.dumps([columns, files, facts.get("overlays")], default=str)
        named[f"{fragment.fragment_id}-{hashlib.sha256(text.encode()).hexdigest()[:24]}"] = fragment
    return named


def _deleted_rows(fragment: Any) -> Any:
    deleted = np.full(fragment.physical_rows, bool(fragment.metadata.deletion_file))
    if deleted.any():
        live = fragment.to_table(columns=[], with_row_address=True)["_rowaddr"]
        deleted[live.to_numpy() & 0xFFFFFFFF] = False
    return np.flatnonzero(deleted)


def list_fragments(place: Place, version: int | None) -> tuple[pa.Schema, pa.Table]:
    with _explaining(place):
        dataset = _open(place, version)
        named = _named_fragments(dataset)
        _finder(place).remember(named)
        parts = [
            {
                "name": name,
                "rows": fragment.physical_rows,
                "files": [f"data/{file.path}" for file in fragment.metadata.files],
                "deleted": _deleted_rows(fragment),
            }
            for name, fragment in named.items()
        ]
        return dataset.schema, pa.Table.from_pylist(parts, PARTS)


class _Finder:
    """The fragments of one dataset by name, from the versions that were last looked at."""

    def __init__(self, place: Place) -> None:
        self._place, self._lock = place, threading.Lock()
        self._recent: dict[str, Any] = {}
        self._earlier: dict[str, Any] = {}

    def remember(self, named: dict[str, Any]) -> None:
        self._recent, self._earlier = named, self._recent

    def find(self, name: str, afresh: bool = False) -> Any:
        with self._lock:
            known = self._recent.get(name, self._earlier.get(name))
            if known is not None and not afresh:
                return known
            latest = _open(self._place, None)
            numbers = sorted((version["version"] for version in latest.versions()), reverse=True)
            for number in numbers:
                named = _named_fragments(_open(self._place, number))
                if name in named:
                    self.remember(named)
                    return named[name]
        raise SourceError(
            "no version of the dataset has these rows any more; refresh or start again"
        )


@functools.lru_cache(maxsize=32)
def _finder(place: Place) -> _Finder:
    return _Finder(place)


class Fragment:
    def __init__(self, place: Place, name: str) -> None:
        self._name = name
        with _explaining(place):
            fragment = _finder(place).find(name)
            self.schema: pa.Schema = fragment.schema
            self.rows: int = fragment.physical_rows
            self._files = "".join(f"data/{file.path}: " for file in fragment.metadata.files)

    def read(self, place: Place, column: str, first: int, count: int) -> pa.Table:
        def scan(fragment: Any) -> pa.Table:
            quoted = "`" + column.replace("`", "``") + "`"
            options = {"with_row_id": True, "include_deleted_rows": True}
            scanner = fragment.scanner(columns=[quoted], offset=first, limit=count, **options)
            return scanner.to_table().select([0])

        with _explaining(place, self._files):
            try:
                return scan(_finder(place).find(self._name))
            except (OSError, ValueError):  # Its version may have been cleaned up.
                return scan(_finder(place).find(self._name, afresh=True))
