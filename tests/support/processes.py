"""Starting other processes, waiting for them and weighing them."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], seconds: float = 60, pause: float = 0.01) -> T:
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} is still false after {seconds} s")
        time.sleep(pause)
    return outcome


def wait_for_start(
    process: subprocess.Popen[bytes], is_ready: Callable[[], object], seconds: float
) -> None:
    try:
        wait_until(lambda: is_ready() or process.poll() is not None, seconds, 0.002)
    except TimeoutError:
        process.kill()
    if not is_ready():
        raise RuntimeError(f"{process.args!r} did not start")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(address: str) -> bool:
    host, port = address.rsplit(":", 1)
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


class Service:
    """A program that listens on a free loopback port."""

    def __init__(self) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def start(self, command: Sequence[Any], env: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_for_start(self.process, lambda: is_listening(self.address), 60)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def preloading(library: Path) -> dict[str, str]:
    """Variables under which a program, sanitized or not, loads the library first."""
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}


def cpu_seconds(pid: int) -> float:
    """Of all its threads. Linux makes a process's clock ID from its ID in this way."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_bytes(pid: int, peak: bool = False) -> int:
    """0 once it has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)
    return int(found[1]) << 10 if found else 0
