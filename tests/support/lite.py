"""Milvus Lite on loopback."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pymilvus import MilvusClient

from support.processes import Service


@contextmanager
def milvus_lite(folder: Path) -> Iterator[Any]:
    """A client. The server has a process of its own, so that they share no interpreter."""
    with Service() as server:
        place = ["--data-dir", folder / "db", "--host", "127.0.0.1", "--port", server.port]
        server.start([sys.executable, "-m", "milvus_lite", "server", *place], {})
        with closing(MilvusClient(server.url, dedicated=True)) as client:
            yield client
