"""Writes tests/fuzz/sample again, and seeds into FOLDER/NAME for each harness."""

import shutil
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import calls, milvus, tables, texts

SAMPLE = Path(__file__).parents[1] / "sample"


def write(out: Path, sample: Path) -> None:
    shutil.rmtree(sample, ignore_errors=True)
    milvus.write_sample(sample)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        seeds = {
            "avro": milvus.avro(scratch / "avro"),
            "cache": texts.cache(),
            "deletes": milvus.deletes(),
            "filter": texts.filters(),
            "grpc": calls.grpc(),
            "iceberg": tables.iceberg(scratch / "iceberg"),
            "metadata": milvus.metadata(sample),
            "parquet": tables.parquet(scratch / "old.parquet"),
            "part": tables.parts(scratch / "parts"),
            "replies": texts.replies(),
            "rest": calls.rest(),
            "settings": texts.settings(),
            "snapshot": milvus.snapshot(sample),
            "spec": texts.specs(),
            "vectors": texts.vectors(),
        }
        for harness, inputs in seeds.items():
            (out / harness).mkdir(parents=True, exist_ok=True)
            for number, content in enumerate(inputs):
                (out / harness / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]), SAMPLE)
