"""Reads and searches a source on a Ray cluster, with a task for each fragment."""

import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Unpack

import pyarrow as pa

try:
    import ray
    from ray.data import Dataset, Datasource, ReadTask
    from ray.data.block import BlockMetadata
except ImportError as error:
    raise ImportError("pymtable.ray needs Ray: pip install 'ray[data]'") from error

from pymtable._arguments import TEXTS, Names, names, templates, vector_queries
from pymtable._engine import Place, Settings
from pymtable._errors import InvalidArgument
from pymtable._merging import merge, with_standings, without_standings
from pymtable._parts import Opener, Part, Split, split

__all__ = ["read", "search"]

MERGED_AT_ONCE = 16
TASKS_FOR_EACH_CPU = 2
UNKNOWN_VALUE_SIZE = 64


def _task_options(source: Split, given: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"num_cpus": source.opener.settings["threads"], **(given or {})}


def _value_size(kind: pa.DataType) -> int:
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size * _value_size(kind.value_type))
    fixed = pa.types.is_primitive(kind) or pa.types.is_fixed_size_binary(kind)
    return max(kind.bit_width // 8, 1) if fixed else UNKNOWN_VALUE_SIZE


def _read_part(
    opener: Opener, description: bytes, scan: dict[str, Any], columns: list[str]
) -> Iterator[pa.Table]:
    reader = opener.open(description).scan(**scan).to_reader()
    for batch in reader:
        yield pa.Table.from_batches([batch.select(columns)])


class _MtableDatasource(Datasource):
    def __init__(self, source: Split, scan: dict[str, Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._opener, self._parts, self._scan = source.opener, source.parts, scan
        self._schema = source.empty.scan(**scan).schema
        self._projection_map: dict[str, str] | None = None

    def get_name(self) -> str:
        return "Mtable"

    def supports_projection_pushdown(self) -> bool:
        return True

    def _projected(self) -> tuple[pa.Schema, dict[str, Any]]:
        """What is left of the columns after a later `select_columns`, and the scan for them."""
        if self._projection_map is None:
            return self._schema, self._scan
        if unknown := [name for name in self._projection_map if name not in self._schema.names]:
            raise InvalidArgument(f"no column {unknown[0]}; there are {self._schema.names}")
        kept = [self._schema.field(name) for name in self._projection_map]
        fields = [name for field in kept for name in self._names_of(field.name)]
        return pa.schema(kept or [self._schema[0]]), {**self._scan, "fields": fields}

    def _names_of(self, column: str) -> list[str]:
        """A column may have been asked for as members of a struct, or as a dynamic key."""
        asked = self._scan["fields"]
        if column in asked or ("*" in asked and f'$meta["{column}"]' not in asked):
            return [column]
        spellings = (f"{column}[", f'$meta["{column}"]')
        return [name for name in asked if name.startswith(spellings)] or [column]

    def _size(self, part: Part, schema: pa.Schema) -> int:
        return part.stored_rows * sum(map(_value_size, schema.types))

    def estimate_inmemory_data_size(self) -> int:
        schema, _ = self._projected()
        return sum(self._size(part, schema) for part in self._parts)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ReadTask]:
        schema, scan = self._projected()
        # Deletes and the filter leave a number of rows that only the task learns.
        return [
            ReadTask(
                partial(_read_part, self._opener, part.description, scan, schema.names),
                BlockMetadata(None, self._size(part, schema), None, input_files=(part.path,)),
                schema,
                per_task_row_limit,
            )
            for part in self._parts
        ]


def read(
    source: Place,
    filter: str | None = None,
    fields: Names | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    partitions: Names | None = None,
    task_options: Mapping[str, Any] | None = None,
    **settings: Unpack[Settings],
) -> Dataset:
    """The rows of `Table.scan`, as a Ray dataset. `threads` is for each task, and defaults to 1."""
    known = inspect.signature(ray.data.read_datasource).parameters
    if unknown := (task_options or {}).keys() - known.keys():  # Ray Data would ignore them.
        raise InvalidArgument(f"task_options: Ray Data has no option {min(unknown)!r}")
    parts = split(source, settings)
    scan: dict[str, Any] = {
        "filter": filter,
        "fields": names(fields, ("*",)),
        "params": dict(templates(params)),
        "partitions": names(partitions),
    }
    dataset: Dataset = (
        ray.data.read_datasource(
            _MtableDatasource(parts, scan),
            override_num_blocks=len(parts.parts),
            **_task_options(parts, task_options),
        )
        if parts.parts
        else ray.data.from_arrow(parts.empty.scan(**scan).to_arrow())
    )
    return dataset


def _search_part(opener: Opener, number: int, description: bytes, search: dict[str, Any]) -> Any:
    """The second value shows how the task ended, without the hits being fetched."""
    return with_standings(opener.open(description).search(**search), number), None


def _run_searches(
    source: Split, request: dict[str, Any], task_options: Mapping[str, Any] | None
) -> list[Any]:
    """References to each part's hits. Only a few tasks are queued at a time, so that a failure
    leaves none to cancel: Ray aborts its caller if a task ends just as it is cancelled."""
    search_part: Any = ray.remote(_search_part).options(
        **_task_options(source, task_options), num_returns=2
    )
    opener, shared = ray.put(source.opener), ray.put(request)
    endings: list[Any] = []
    found, room = [], 0
    for number, part in enumerate(source.parts):
        if len(endings) >= room:  # The cluster may have grown.
            room = TASKS_FOR_EACH_CPU * max(int(ray.cluster_resources().get("CPU", 0)), 1)
        if len(endings) >= room:
            ended, endings = ray.wait(endings)
            ray.get(ended)
        hits, ending = search_part.remote(opener, number, part.description, shared)
        found.append(hits)
        endings.append(ending)
    ray.get(endings)
    return found


def search(
    source: Place,
    vectors: Any,
    limit: int = 10,
    *,
    field: str | None = None,
    metric: str | None = None,
    filter: str | None = None,
    fields: Names | None = None,
    params: Mapping[str, Any] | None = None,
    partitions: Names | None = None,
    task_options: Mapping[str, Any] | None = None,
    **settings: Unpack[Settings],
) -> pa.Table:
    """The hits of an exact `Table.search`. `threads` is for each task, and defaults to 1."""
    parts = split(source, settings)
    vectors = list(vectors) if isinstance(vectors, Iterator) else vectors
    if vector_queries(vectors, False)[0] == TEXTS and len(vectors):
        raise InvalidArgument(
            "pymtable.ray.search takes vectors, not texts: BM25 scores depend on all fragments, "
            "and every task would ask an embedding provider again"
        )
    request: dict[str, Any] = {
        "vectors": vectors,
        "limit": limit,
        "field": field,
        "metric": metric,
        "filter": filter,
        "fields": names(fields),
        "params": dict(templates(params)),
        "partitions": names(partitions),
    }
    no_hits = parts.empty.search(**request).to_arrow()  # A wrong request starts no task.
    if not parts.parts:
        return no_hits

    tasks, merge_hits = _run_searches(parts, request, task_options), ray.remote(merge)
    while len(tasks) > MERGED_AT_ONCE:
        starts = range(0, len(tasks), MERGED_AT_ONCE)
        tasks = [merge_hits.remote(limit, *tasks[i : i + MERGED_AT_ONCE]) for i in starts]
    return without_standings(merge(limit, *ray.get(tasks)))
