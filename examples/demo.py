"""Searches the sample snapshot through pymilvus, as an external collection of an mtable server."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymilvus import DataType, MilvusClient

SAMPLE = Path(__file__).resolve().parent / "sample"


def refresh(client: MilvusClient, collection: str) -> None:
    job_id = client.refresh_external_collection(collection)
    while not (job := client.get_refresh_external_collection_progress(job_id)).end_time:
        time.sleep(0.05)
    if job.state != "RefreshCompleted":
        sys.exit(job.reason)


def search_the_snapshot(uri: str) -> None:
    client = MilvusClient(uri)
    schema = client.create_schema(
        external_source=str(SAMPLE / "snapshot.json"), external_spec='{"format":"milvus-table"}'
    )
    schema.add_field("id", DataType.INT64, is_primary=True, external_field="id")
    schema.add_field("text", DataType.VARCHAR, max_length=256, external_field="text")
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=384, external_field="embedding")
    client.create_collection("help", schema=schema)
    refresh(client, "help")

    index = client.prepare_index_params()
    index.add_index("vector", index_type="AUTOINDEX", metric_type="COSINE")
    client.create_index("help", index)
    client.load_collection("help")

    stored = client.get_collection_stats("help")["row_count"]
    live = client.query("help", output_fields=["count(*)"])[0]["count(*)"]
    print(f"The snapshot stores {stored} rows. A delete and an upsert leave {live} live.")
    for question in map(json.loads, (SAMPLE / "questions.jsonl").read_text().splitlines()):
        print(f"\n{question['text']}")
        for hit in client.search("help", [question["embedding"]], limit=3, output_fields=["text"])[
            0
        ]:
            print(f"  {hit['distance']:.3f}  #{hit['id']:<3} {hit['entity']['text']}")
    client.close()


@contextmanager
def serving(program: str) -> Iterator[str]:
    """Runs a server on a free port, with a data directory that is gone afterwards."""
    with tempfile.TemporaryDirectory() as data:
        options = ["--allow", str(SAMPLE), "--data-dir", data, "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            [program, "serve", *options], stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                log = ""
                while (
                    server.stderr
                    and "listening on" not in log
                    and (line := server.stderr.readline())
                ):
                    log += line
                if "listening on" not in log:
                    sys.exit(log)
                yield f"http://{log.split()[-1]}"
            finally:
                server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/mtable")
    with serving(parser.parse_args().program) as address:
        search_the_snapshot(address)
