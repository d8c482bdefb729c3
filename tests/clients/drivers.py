"""Runs the programs that drive other Milvus clients, as scripts/install-clients installed them.

A driver reads a JSON object from each line, with the name of a `call` and its arguments, and
answers on a line with a `result` or an `error`. It judges nothing.
"""

import json
import os
import select
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent
TOOLS = SOURCES.parents[1] / ".tools" / "clients"
OFFLINE = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "no_grpc_proxy": "127.0.0.1",
    "PYTHON_DOTENV_DISABLED": "1",
}


class ClientError(Exception):
    """What the client reported."""


def installed(name):
    """The client's folder; skips the test where there is none."""
    if not (TOOLS / name / "installed").exists():
        stop = pytest.fail if os.environ.get("MTABLE_REQUIRE_CLIENTS") else pytest.skip
        stop(f"the {name} client is absent; scripts/install-clients installs it")
    return TOOLS / name


class Driver:
    def __init__(self, *command, **env):
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, **OFFLINE, **env},
        )

    def __call__(self, call, **arguments):
        print(json.dumps({"call": call, **arguments}), file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], 180)[0]:
            self.process.kill()  # Or its late answer would be taken for the next one.
            raise TimeoutError(f"{call} got no answer")
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"the driver ended with status {self.process.wait()}")
        reply = json.loads(line)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply["result"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def go():
    return Driver(installed("go") / "driver")


def node():
    modules = installed("node") / "node_modules"
    return Driver("node", SOURCES / "node" / "driver.js", NODE_PATH=str(modules))


def framework(program, first_on_path=""):
    python = installed("frameworks") / "bin" / "python"
    # Nothing was compiled at install, so the first run keeps the bytecode of what it imports.
    env = {"PYTHONPATH": first_on_path, "PYTHONDONTWRITEBYTECODE": ""}
    return Driver(python, SOURCES / "frameworks" / program, **env)


def langchain():
    return framework("drive_langchain.py")


def llama_index():
    return framework("drive_llama_index.py", str(TOOLS / "frameworks" / "older"))
