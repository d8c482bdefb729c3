"""Synthetic snapshots for the benchmarks, kept between runs."""

import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from support.encodings import Field
from support.snapshots import Bucket

T = TypeVar("T")


class Clusters:
    """Unit vectors around 64 centres in a 32-dimensional subspace, as embeddings roughly are."""

    def __init__(self, dim: int) -> None:
        self.dim, self.random = dim, np.random.default_rng(dim)
        self.centres = 0.7 * self.random.standard_normal((64, 32))
        self.basis = np.linalg.qr(self.random.standard_normal((dim, 32)))[0].T.astype(np.float32)

    def draw(self, count: int) -> Any:
        low = self.centres[self.random.integers(0, 64, count)] + self.random.standard_normal(
            (count, 32)
        )
        points = (low * np.arange(1, 33) ** -0.25).astype(np.float32) @ self.basis
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        points += self.random.standard_normal(points.shape, np.float32) * (0.1 / self.dim**0.5)
        return points / np.linalg.norm(points, axis=1, keepdims=True)


def vector_bucket(folder: Path, dim: int) -> Bucket:
    key, vector = (
        Field(100, "id", "Int64", primary=True),
        Field(101, "vec", "FloatVector", params={"dim": dim}),
    )
    return Bucket(folder, [key, vector])


def kept(folder: Path, make: Callable[[Path], T]) -> T:
    """What `make` returns after filling the folder, now or in an earlier run."""
    done = folder / "done.pickle"
    if not done.exists():
        print(f"Writing {folder} ...", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        done.write_bytes(pickle.dumps(make(folder)))
    result: T = pickle.loads(done.read_bytes())
    return result
