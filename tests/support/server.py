"""Runs `mtable serve` on a free loopback port, and takes collections through their life."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pymilvus import DataType, MilvusClient

from support.encodings import Field
from support.processes import wait_for_start, wait_until

SPEC = '{"format":"milvus-table"}'


class Server:
    def __init__(self, program: Path, *arguments: Any, env: Mapping[str, str] = {}) -> None:
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115  It lives as long as the server.
        self._clients: list[Any] = []
        self.process = subprocess.Popen(
            [program, "serve", "--listen", "127.0.0.1:0", *map(str, arguments)],
            stderr=self._log,
            env={**os.environ, **env},
        )
        said = partial(re.findall, r"listening on (\S+)\n")
        try:
            wait_for_start(self.process, lambda: said(self.log()), 300)
        except RuntimeError as error:
            error.add_note(self.log())
            raise
        self.address: str = said(self.log())[0]

    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 26, 0).decode()

    def client(self, **options: Any) -> Any:
        self._clients.append(MilvusClient(f"http://{self.address}", dedicated=True, **options))
        return self._clients[-1]

    def stop(self, kill: bool = False) -> None:
        """Unless it is killed, the server must end well: sanitizers report through its status."""
        while self._clients:
            self._clients.pop().close()
        self.process.kill() if kill else self.process.terminate()
        status = self.process.wait(60)
        if status != 0 and not kill:
            raise RuntimeError(f"the server ended with status {status}:\n{self.log()}")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.stop()
        self._log.close()


def data_type(name: str) -> Any:
    return DataType[re.sub(r"(?<=[a-z0-9])(?=Vector|FloatVector)", "_", name).upper()]


def schema_for(
    source: Path | str,
    fields: Sequence[Field],
    virtual: bool = False,
    prefix: str = "",
    spec: str = SPEC,
) -> Any:
    """Maps each field to itself, under a name with the prefix."""
    schema = MilvusClient.create_schema(external_source=str(source), external_spec=spec)
    for field in fields:
        options: dict[str, Any] = dict(field.params)
        if field.element:
            options["element_type"] = data_type(field.element)
        for kind, value in field.extra.get("default_value", {}).items():
            options["default_value"] = int(value) if kind == "long_data" else value
        schema.add_field(
            prefix + field.name,
            data_type(field.type),
            is_primary=field.primary and not virtual,
            nullable=field.nullable,
            external_field=field.name,
            **options,
        )
    return schema


def wait_for(client: Any, job_id: int) -> Any:
    progress = partial(client.get_refresh_external_collection_progress, job_id)
    return wait_until(lambda: (job := progress()).end_time and job, 300, 0.002)


def try_refresh(client: Any, name: str, source: Path | str = "", spec: str = SPEC) -> Any:
    """To another source, if one is given."""
    job_id = client.refresh_external_collection(name, str(source), spec if source else "")
    return wait_for(client, job_id)


def refresh(client: Any, name: str, source: Path | str = "") -> Any:
    job = try_refresh(client, name, source)
    if job.state != "RefreshCompleted":
        raise RuntimeError(f"the refresh failed: {job.reason}")
    return job


def create_index(
    client: Any,
    name: str,
    field: str,
    kind: str = "AUTOINDEX",
    metric: str = "",
    index_name: str = "",
    wait: bool = False,
    **params: Any,
) -> None:
    index, options = client.prepare_index_params(), {"metric_type": metric} if metric else {}
    index.add_index(field, kind, index_name, params=params, **options)
    client.create_index(name, index, sync=False)  # pymilvus would sleep half a second.
    if wait:
        wait_until(lambda: is_indexed(client, name), 600, 0.002)


def is_indexed(client: Any, name: str) -> bool:
    states = (client.describe_index(name, index)["state"] for index in client.list_indexes(name))
    return all(state == "Finished" for state in states)


def index_and_load(client: Any, name: str, metric: str = "L2", **field_metrics: str) -> None:
    binary = "JACCARD" if metric == "JACCARD" else "HAMMING"
    special = {"BINARY_VECTOR": binary, "SPARSE_FLOAT_VECTOR": "IP"}
    for field in client.describe_collection(name)["fields"]:
        if "VECTOR" in (kind := field["type"].name):
            chosen = field_metrics.get(field["name"], special.get(kind, metric))
            create_index(client, name, field["name"], metric=chosen)
    client.load_collection(name)


def open_collection(
    client: Any,
    name: str,
    source: Path,
    fields: Sequence[Field],
    virtual: bool = False,
    prefix: str = "",
    metric: str = "L2",
    **options: Any,
) -> str:
    client.create_collection(name, schema=schema_for(source, fields, virtual, prefix), **options)
    refresh(client, name)
    index_and_load(client, name, metric)
    return name
