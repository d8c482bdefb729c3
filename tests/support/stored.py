"""Servers on a fixture: a folder that holds `data`, a data directory, and its `sources`.

A data directory knows its sources by absolute path and modification time. So a server sees them
at one made-up path wherever they lie, and the fixture is an archive, which keeps the times.
"""

from pathlib import Path

from support.paths import tool
from support.processes import preloading
from support.server import Server

SOURCES = Path("/mtable-fixture")
CENTURY = 100 * 365 * 86400


def serve_fixture(program, folder):
    env = {
        **preloading(tool("mount.so")),
        "MOUNT_POINT": str(SOURCES),
        "MOUNT_FOLDER": str(folder.resolve() / "sources"),
    }
    options = ["--allow", SOURCES, "--data-dir", folder / "data", "--job-retention", CENTURY]
    return Server(program, *options, env=env)
