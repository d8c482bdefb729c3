"""Adds BM25 to the sample snapshot, which has only text and vectors, and searches by both.

Nothing is written to the snapshot: the terms go into the server's data directory."""

import argparse
import json

from demo import SAMPLE, refresh, serving
from pymilvus import AnnSearchRequest, DataType, Function, FunctionType, MilvusClient, RRFRanker


def search_by_words_and_meaning(uri: str) -> None:
    client = MilvusClient(uri)
    schema = client.create_schema(
        external_source=str(SAMPLE / "snapshot.json"), external_spec='{"format":"milvus-table"}'
    )
    schema.add_field("id", DataType.INT64, is_primary=True, external_field="id")
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=384, external_field="embedding")
    schema.add_field(
        "text",
        DataType.VARCHAR,
        max_length=256,
        external_field="text",
        enable_analyzer=True,
        analyzer_params={"type": "english"},
    )
    schema.add_field("terms", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, "text", "terms"))
    client.create_collection("help", schema=schema)
    refresh(client, "help")

    index = client.prepare_index_params()
    index.add_index("vector", index_type="AUTOINDEX", metric_type="COSINE")
    index.add_index("terms", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    client.create_index("help", index)
    client.load_collection("help")

    for question in map(json.loads, (SAMPLE / "questions.jsonl").read_text().splitlines()):
        searches = [
            AnnSearchRequest([question["embedding"]], "vector", {}, limit=10),
            AnnSearchRequest([question["text"]], "terms", {}, limit=10),
        ]
        (hits,) = client.hybrid_search("help", searches, RRFRanker(), 3, output_fields=["text"])
        print(f"\n{question['text']}")
        for hit in hits:
            print(f"  {hit['distance']:.4f}  #{hit['id']:<3} {hit['entity']['text']}")
    client.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/mtable")
    with serving(parser.parse_args().program) as address:
        search_by_words_and_meaning(address)
