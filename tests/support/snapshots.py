"""Writes Milvus snapshots with pyarrow and fastavro, from the format's description alone."""

import io
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fastavro
import numpy as np

from support import encodings
from support.avro_schemas import descriptor_schema, filled, manifest_schema
from support.encodings import Deletes, Field

COLLECTION_ID = 470744323681158404  # Like Milvus's IDs, too large for a double.
PARTITION_ID = COLLECTION_ID + 1
ALL_PARTITIONS = -1
CHANNEL = "dml_0_v0"
EPOCH_MS = 1_790_000_000_000
ROW_ID, TIMESTAMP = Field(0, "RowID", "Int64"), Field(1, "Timestamp", "Int64")


def at(milliseconds: int, counter: int = 0) -> int:
    """The Milvus timestamp of a moment in the tests' own era."""
    return (EPOCH_MS + milliseconds) << 18 | counter


def avro(schema: Any, value: Any, container: bool) -> bytes:
    out = io.BytesIO()
    if container:
        fastavro.writer(out, schema, [filled(schema, value)], sync_marker=b"0123456789abcdef")
    else:
        fastavro.schemaless_writer(out, schema, filled(schema, value))
    return out.getvalue()


def pairs(mapping: Mapping[str, Any]) -> list[dict[str, str]]:
    return [{"key": key, "value": str(value)} for key, value in mapping.items()]


@dataclass
class Segment:
    """Tests may edit `descriptor` before a snapshot, and `manifest` before a commit."""

    descriptor: dict[str, Any]
    base: str
    manifest: dict[str, Any] | None = None
    version: int = 0
    data_files: list[Path] = field(default_factory=list)


class Bucket:
    """One collection's files under a folder that stands for a bucket."""

    def __init__(
        self,
        folder: Path,
        fields: Sequence[Field],
        name: str = "docs",
        root: str = "files",
        format_version: int = 6,
        manifest_revision: int = 6,
    ) -> None:
        self.folder, self.fields, self.name, self.root = folder, list(fields), name, root
        self.format_version, self.manifest_revision = format_version, manifest_revision
        self.properties: dict[str, Any] = {}
        self.functions: list[dict[str, Any]] = []
        self.partitions = {"_default": PARTITION_ID}
        self.more_schema: dict[str, Any] = {}
        self.segments: list[Segment] = []
        self.ids = itertools.count(COLLECTION_ID + 1001, 2)
        self.key = next(f for f in fields if f.primary)

    def put(self, key: str, content: bytes) -> Path:
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def _new_segment(self, rows: int, level: int, partition: int, channel: str) -> Segment:
        segment_id = next(self.ids)
        descriptor = {
            "segment_id": segment_id,
            "partition_id": partition,
            "segment_level": level,
            "channel_name": channel,
            "num_of_rows": rows,
            "storage_version": 3,
            "deltalog_files": [],
        }
        base = f"{self.root}/insert_log/{COLLECTION_ID}/{partition}/{segment_id}"
        self.segments.append(Segment(descriptor, base))
        return self.segments[-1]

    def _write_group(
        self,
        segment: Segment,
        columns: Sequence[tuple[Field, Any]],
        cuts: Sequence[int],
        by_name: bool,
        options: dict[str, Any],
    ) -> dict[str, Any]:
        row_bytes = sum(values.nbytes for _, values in columns) // len(columns[0][1]) + 1
        options = {"row_group_size": 2**20 // row_bytes + 1, **options}  # Milvus's are 1 MiB.
        files = []
        for start, end in itertools.pairwise([0, *cuts, len(columns[0][1])]):
            content = encodings.parquet(
                [
                    (f.name if by_name else str(f.id), f.id, f.nullable, v[start:end])
                    for f, v in columns
                ],
                **options,
            )
            name = f"{columns[0][0].id}_{next(self.ids)}.parquet"
            segment.data_files.append(self.put(f"{segment.base}/_data/{name}", content))
            footer = int.from_bytes(content[-8:-4], "little") + 8
            sizes = {"file_size": str(len(content)), "footer_size": str(footer)}
            files.append(
                {"path": name, "start_index": 0, "end_index": end - start, "properties": sizes}
            )
        return {"columns": [str(f.id) for f, _ in columns], "files": files, "format": "parquet"}

    def add_segment(
        self,
        columns: Mapping[str, Any],
        times: Any = None,
        partition: int = PARTITION_ID,
        channel: str = CHANNEL,
        level: int = 2,
        cuts: Sequence[Sequence[int]] = (),
        storage_version: int = 3,
        **parquet_options: Any,
    ) -> Segment:
        """Keys and timestamps share a group, other scalars another, and each vector has its own.

        A field without values is in no group. cuts[g] lists the rows where group g's files end.
        """
        rows = len(columns[self.key.name])
        segment = self._new_segment(rows, level, partition, channel)
        times = np.broadcast_to(at(0) if times is None else times, rows).copy()
        values = {**columns, "RowID": np.arange(rows), "Timestamp": times}
        stored = [f for f in self.fields if f.name in columns and not f.primary]
        vectors = [[f] for f in stored if "Vector" in f.type]
        layout = [
            [self.key, ROW_ID, TIMESTAMP],
            [f for f in stored if [f] not in vectors],
            *vectors,
        ]
        groups = [
            self._write_group(
                segment,
                [(f, encodings.column(f, values[f.name])) for f in group],
                cuts[g] if g < len(cuts) else (),
                storage_version == 2,
                parquet_options,
            )
            for g, group in enumerate(filter(None, layout))
        ]
        segment.descriptor["storage_version"] = storage_version
        if storage_version == 3:
            segment.manifest = {"column_groups": groups, "delta_logs": [], "stats": {}}
            self.commit(segment)
            return segment
        segment.descriptor["binlog_files"] = [
            {
                "field_id": g,
                "binlogs": [
                    {"entries_num": f["end_index"], "log_path": f"{segment.base}/_data/{f['path']}"}
                    for f in group["files"]
                ],
            }
            for g, group in enumerate(groups)
        ]
        return segment

    def commit(self, segment: Segment, container: bool | None = None) -> Path:
        """Writes the segment's next manifest version."""
        revision, manifest = self.manifest_revision, dict(segment.manifest or {})
        if revision < 3:
            manifest["stats"] = {name: s["paths"] for name, s in manifest["stats"].items()}
        container = revision > 3 if container is None else container
        content = avro(manifest_schema(revision), manifest, container)
        header = b"" if container else b"\xac\xb1\xca\xd4\x09" + bytes([2 * revision])
        segment.version += 1
        key = f"{segment.base}/_metadata/manifest-{segment.version}.avro"
        return self.put(key, header + content)

    def add_deletes(
        self, segment: Segment, deletes: Deletes, form: str = "delta", events: int = 1
    ) -> Path:
        """Adds a log to the segment's manifest or, without one, to its descriptor."""
        content = encodings.delete_log(deletes, form, self.key.type == "VarChar", events)
        place = segment.base.removeprefix(f"{self.root}/insert_log/")
        legacy = f"delta_log/{place}/{next(self.ids)}"
        if segment.manifest is None:
            entry = {"entries_num": len(deletes), "log_path": f"{self.root}/{legacy}"}
            segment.descriptor["deltalog_files"].append({"binlogs": [entry]})
            return self.put(f"{self.root}/{legacy}", content)
        name = str(next(self.ids)) if form == "delta" else f"../../../../../{legacy}"
        segment.manifest["delta_logs"].append({"path": name, "num_entries": len(deletes)})
        self.commit(segment)
        key = f"{segment.base}/_delta/{name}" if form == "delta" else f"{self.root}/{legacy}"
        return self.put(key, content)

    def add_l0(
        self,
        deletes: Deletes,
        form: str = "json",
        partition: int = ALL_PARTITIONS,
        channel: str = CHANNEL,
        events: int = 1,
    ) -> Segment:
        """With the form "delta" the segment gets a manifest."""
        segment = self._new_segment(len(deletes), 1, partition, channel)
        if form == "delta":
            segment.manifest = {"column_groups": [], "delta_logs": [], "stats": {}}
        segment.data_files.append(self.add_deletes(segment, deletes, form, events))
        return segment

    def add_key_stats(self, segment: Segment, files: Mapping[str, Any]) -> list[Path]:
        """Each of the files is a name and its JSON."""
        stat = f"bloom_filter.{self.key.id}"
        assert segment.manifest is not None
        paths = [f"{stat}/{name}" for name in files]
        segment.manifest["stats"][stat] = {"paths": paths, "metadata": {}}
        self.commit(segment)
        contents = zip(paths, files.values(), strict=True)
        return [self.put(f"{segment.base}/_stats/{p}", json.dumps(c).encode()) for p, c in contents]

    def _schema(self) -> dict[str, Any]:
        def describe(of: Field) -> dict[str, Any]:
            message = {
                "fieldID": str(of.id) if of.id else None,
                "name": of.name,
                "is_primary_key": of.primary,
                "data_type": of.type,
                "element_type": of.element,
                "type_params": pairs(of.params),
                "nullable": of.nullable,
            }
            return {key: value for key, value in message.items() if value} | of.extra

        return {
            "name": self.name,
            "fields": [describe(f) for f in [*self.fields, ROW_ID, TIMESTAMP] if "[" not in f.name],
            "struct_array_fields": [
                {
                    "fieldID": str(900 + i),
                    "name": parent,
                    "fields": [describe(f) for f in self.fields if f.name.startswith(f"{parent}[")],
                }
                for i, parent in enumerate(
                    sorted({f.name.split("[")[0] for f in self.fields if "[" in f.name})
                )
            ],
            **({"functions": self.functions} if self.functions else {}),
            **self.more_schema,
        }

    def snapshot(
        self, segments: Sequence[Segment] | None = None, created: int = at(10**6), **more: Any
    ) -> Path:
        """Writes the descriptors and the metadata JSON, and returns the JSON's path."""
        segments = self.segments if segments is None else segments
        snapshot_id, home = next(self.ids), f"{self.root}/snapshots/{COLLECTION_ID}"
        keys = [
            f"{home}/manifests/{snapshot_id}/{s.descriptor['segment_id']}.avro" for s in segments
        ]
        schema = descriptor_schema(self.format_version)
        for key, segment in zip(keys, segments, strict=True):
            self.put(key, avro(schema, segment.descriptor, self.format_version >= 6))
        metadata = {
            "format_version": self.format_version,
            "snapshot_info": {"name": "nightly", "id": str(snapshot_id), "create_ts": str(created)},
            "collection": {
                "schema": self._schema(),
                "properties": pairs(self.properties),
                "partitions": {name: str(number) for name, number in self.partitions.items()},
            },
            "manifest_list": keys,
            "storagev2_manifest_list": [
                {
                    "segment_id": str(s.descriptor["segment_id"]),
                    "manifest": json.dumps({"ver": s.version, "base_path": s.base}),
                }
                for s in segments
                if s.manifest is not None
            ],
            "segment_ids": [str(s.descriptor["segment_id"]) for s in segments],
            **more,
        }
        text = json.dumps({key: value for key, value in metadata.items() if value}, indent=1)
        return self.put(f"{home}/metadata/{snapshot_id}.json", text.encode())
