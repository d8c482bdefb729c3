"""A process that times what it is asked to: driver.c, or a peer that speaks its protocol."""

import subprocess
from pathlib import Path
from typing import Any


class Driver:
    def __init__(self, *command: Any, env: dict[str, str] | None = None) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(list(map(str, command)), text=True, env=env, **pipes)

    @classmethod
    def of_mtable(cls, build: Path, source: Path, threads: int, *cache: Path | str) -> "Driver":
        return cls(build / "bench_driver", source, threads, *cache)

    def ask(self, *words: Any) -> tuple[float, list[int]]:
        """The seconds that it took, and the numbers that came of it."""
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        assert self.process.stdout
        seconds, *numbers = self.process.stdout.readline().split()
        return float(seconds), [int(number) for number in numbers]

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
