"""The Avro schemas of Milvus's segment descriptors and StorageV3 manifests, by version."""

from typing import Any


def record(name: str, /, **fields: Any) -> dict[str, Any]:
    """A field whose type is None is left out."""
    listed = [{"name": key, "type": kind} for key, kind in fields.items() if kind]
    return {"type": "record", "name": name, "fields": listed}


def array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def longs(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "long")


STRING_MAP = {"type": "map", "values": "string"}


def descriptor_schema(version: int) -> dict[str, Any]:
    def stats(name: str, **more: str) -> dict[str, Any]:
        inner = record(
            name,
            **longs("field_id version"),
            files=array("string"),
            **longs("log_size memory_size build_id"),
            **more,
        )
        return array(record(f"{name}Entry", field_id="long", stats=inner))

    binlog = record(
        "Binlog",
        **longs("entries_num timestamp_from timestamp_to"),
        log_path="string",
        **longs("log_size log_id memory_size"),
    )
    field_binlog = record(
        "FieldBinlog",
        field_id="long",
        child_fields=array("long") if version >= 4 else None,
        format="string" if version >= 4 else None,
        binlogs=array(binlog),
    )
    index_file = record(
        "IndexFile",
        **longs("segment_id field_id index_id build_id"),
        index_name="string",
        index_params=array(record("Pair", key="string", value="string")),
        index_file_paths=array("string"),
        **longs("serialized_size index_version num_rows"),
        current_index_version="int",
        mem_size="long",
        current_scalar_index_version="int",
        index_store_path_version="int" if version >= 2 else None,
    )
    position = record(
        "Position", channel_name="string", msg_id="bytes", msg_group="string", timestamp="long"
    )
    return record(
        "ManifestEntry",
        **longs("segment_id partition_id segment_level"),
        channel_name="string",
        num_of_rows="long",
        start_position=position,
        dml_position="Position",
        storage_version="long",
        is_sorted="boolean",
        commit_timestamp="long" if version >= 3 else None,
        manifest_has_index="boolean" if version == 5 else None,
        binlog_files=array(field_binlog),
        deltalog_files=array("FieldBinlog"),
        statslog_files=array("FieldBinlog"),
        bm25_statslog_files=array("FieldBinlog"),
        index_files=array(index_file),
        text_index_files=stats("TextStats"),
        json_key_index_files=stats("JsonStats", json_key_stats_data_format="long"),
    )


def manifest_schema(revision: int) -> dict[str, Any]:
    file = record(
        "ColumnGroupFile",
        path="string",
        **longs("start_index end_index"),
        metadata="bytes" if revision < 4 else None,
        properties=STRING_MAP if revision >= 4 else None,
    )
    stat = record("Statistics", paths=array("string"), metadata=STRING_MAP)
    index = record(
        "Index",
        column_name="string",
        index_name="string" if revision >= 6 else None,
        index_type="string",
        index_file_keys=array("string") if revision >= 6 else None,
        path="string",
        properties=STRING_MAP,
    )
    return record(
        "milvus_storage.Manifest",
        column_groups=array(
            record("ColumnGroup", columns=array("string"), files=array(file), format="string")
        ),
        delta_logs=array(record("DeltaLog", path="string", type="int", num_entries="long")),
        stats={"type": "map", "values": stat if revision >= 3 else array("string")},
        indexes=array(index) if revision >= 2 else None,
        lob_files=array(record("LobFileInfo", path="string")) if revision >= 5 else None,
    )


def filled(schema: Any, given: Any, named: dict[str, Any] | None = None) -> Any:
    """The given value, with zeros for the record fields that it leaves out."""
    named = {} if named is None else named
    if isinstance(schema, str) and schema not in named:
        zeros = {"string": "", "bytes": b"", "boolean": False}
        return zeros.get(schema, 0) if given is None else given
    schema = named[schema] if isinstance(schema, str) else schema
    if schema["type"] == "array":
        filled(schema["items"], None, named)  # An empty array's item type may be named later.
        return [filled(schema["items"], item, named) for item in given or []]
    if schema["type"] == "map":
        return given or {}
    named[schema["name"]] = schema
    fields = schema["fields"]
    return {f["name"]: filled(f["type"], (given or {}).get(f["name"]), named) for f in fields}
