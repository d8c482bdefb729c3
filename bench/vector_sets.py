"""The snapshots that searches are timed on: 8 segments, with 5% of the rows deleted.

Beside each lie its live rows and its queries, for the peers. Two fields are there to filter on.
`draw` ranks the rows at random. `far` ranks them from the farthest to the nearest to the queries
of the file `together.f32`, which lie close to each other.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from datasets import Clusters, kept
from support.encodings import Field
from support.snapshots import Bucket, at

SEGMENTS, QUERIES, TOGETHER, TOP_K = 8, 1000, 100, 10
MODEL, MODEL_DIM, WORDNET = "Xenova/all-MiniLM-L6-v2", 384, Path("/usr/share/wordnet")
SYNTHETIC = {
    "200,000 x 768": (200_000, 768),
    "500,000 x 128": (500_000, 128),
    "1,000,000 x 768": (1_000_000, 768),
}
NAMES = [*SYNTHETIC, "WordNet x 384"]


@dataclass
class VectorSet:
    folder: Path
    source: Path
    rows: int
    dim: int

    @property
    def name(self) -> str:
        return f"{self.rows:,} x {self.dim}" if self.dim != MODEL_DIM else "WordNet"

    def live(self, column: str) -> Any:
        return np.load(self.folder / f"live_{column}.npy", "r")

    def queries(self, name: str = "queries") -> Any:
        return np.fromfile(self.folder / f"{name}.f32", np.float32).reshape(-1, self.dim)

    def truth(self, queries: Any, mask: Any = None) -> Any:
        """The keys of each query's nearest live rows."""
        rows = np.arange(len(self.live("id"))) if mask is None else np.flatnonzero(mask)
        best, scores = [], []
        for part in np.array_split(rows, len(rows) // 50_000 + 1):
            products = queries @ self.live("vec")[part].T
            top = np.argpartition(-products, TOP_K)[:, :TOP_K]
            best.append(part[top])
            scores.append(np.take_along_axis(products, top, 1))
        top = np.argsort(-np.hstack(scores))[:, :TOP_K]
        return self.live("id")[np.take_along_axis(np.hstack(best), top, 1)]


def recall(truth: Any, keys: Any) -> float:
    if len(keys) != truth.size:
        raise SystemExit(f"{len(keys)} hits came in place of {truth.size}")
    return float((np.reshape(keys, truth.shape)[:, :, None] == truth[:, None, :]).any(1).mean())


def embed(texts: list[str]) -> Any:
    """The mean of all-MiniLM-L6-v2's token vectors, at unit length."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokens = [encoded.ids for encoded in tokenizer.encode_batch(texts)]
    lengths, vectors = np.array([*map(len, tokens)]), np.empty((len(texts), MODEL_DIM), np.float32)
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, len(alike) // 64 + 1):
            ids = np.array([tokens[i] for i in batch])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = model.run(None, inputs)[0].mean(1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def glosses(random: Any) -> list[str]:
    lines = (line for path in WORDNET.glob("data.*") for line in path.read_text().splitlines())
    found = sorted({line.split("|")[1].split(";")[0].strip() for line in lines if "|" in line})
    return [found[i] for i in random.permutation(len(found))[: 100_000 + QUERIES]]


def write(folder: Path, vectors: Any, queries: Any, **parquet_options: Any) -> VectorSet:
    (rows, dim), random = vectors.shape, np.random.default_rng(1)
    together = queries[np.argsort(-queries @ queries[0])[:TOGETHER]]
    columns = {
        "id": np.arange(rows),
        "draw": random.permutation(rows).astype(np.int32),
        "far": np.argsort(np.argsort(vectors @ together.mean(0))).astype(np.int32),
        "vec": vectors,
    }
    fields = [
        Field(100, "id", "Int64", primary=True),
        Field(101, "vec", "FloatVector", params={"dim": dim}),
        Field(102, "draw", "Int32"),
        Field(103, "far", "Int32"),
    ]
    bucket, deleted = Bucket(folder, fields), random.choice(rows, rows // 20, replace=False)
    for part in np.array_split(np.arange(rows), SEGMENTS):
        bucket.add_segment(
            {name: values[part] for name, values in columns.items()}, **parquet_options
        )
    bucket.add_l0([(int(key), at(1)) for key in deleted], "multi")
    for name, values in columns.items():
        np.save(folder / f"live_{name}.npy", np.delete(values, deleted, axis=0))
    queries.tofile(folder / "queries.f32")
    together.tofile(folder / "together.f32")
    source = bucket.snapshot()
    bucket.add_l0([(int(key), at(2)) for key in random.choice(rows, 1000)], "multi")
    bucket.snapshot().rename(source.with_name("later.json"))
    return VectorSet(folder, source, rows, dim)


def vector_set(data: Path, name: str, compression: str) -> VectorSet:
    def make(folder: Path) -> VectorSet:
        if name in SYNTHETIC:
            rows, dim = SYNTHETIC[name]
            clusters = Clusters(dim)
            vectors = np.vstack([clusters.draw(50_000) for _ in range(rows // 50_000)])
            return write(folder, vectors, clusters.draw(QUERIES), compression=compression)
        vectors = kept(data / "glosses", lambda _: embed(glosses(np.random.default_rng(2))))
        return write(folder, vectors[QUERIES:], vectors[:QUERIES], compression=compression)

    return kept(data / "".join(filter(str.isalnum, name + compression)), make)


def vector_sets(data: Path, compression: str = "zstd") -> Iterator[VectorSet]:
    for name in NAMES:
        if os.environ.get("MTABLE_BENCH_SETS", "") in name:
            yield vector_set(data, name, compression)
