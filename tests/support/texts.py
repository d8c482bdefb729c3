"""Collections of texts with functions, and Python models of what those compute."""

import math
import random
import re
import zlib
from collections import Counter
from dataclasses import replace

from pymilvus import DataType, Function, FunctionType

from support.common import INT_KEY
from support.encodings import Field
from support.server import create_index, refresh, schema_for
from support.snapshots import Bucket

TEXT = Field(104, "text", "VarChar", nullable=True, params={"max_length": 65535})
BM25 = Function("bm25", FunctionType.BM25, "text", "terms")


def words(text):
    return re.findall(r"[^\W_]+", (text or "").lower())


def term_hash(term):
    return zlib.crc32(term.encode()[:100]) % (2**32 - 1)


def term_counts(text):
    return dict(Counter(map(term_hash, words(text))))


def prose(count, seed=0, vocabulary=400):
    """Words as unevenly common as in a language."""
    noise = random.Random(seed)
    known = [f"w{i}" for i in range(vocabulary)]
    known[5:9] = "Größe", "漢字", "Привет", "ελλάδα"
    weights = [1 / rank for rank in range(1, vocabulary + 1)]
    return [" ".join(noise.choices(known, weights, k=noise.randint(1, 24))) for _ in range(count)]


class Bm25:
    def __init__(self, texts, k1=1.2, b=0.75):
        self.rows, self.k1, self.b = [Counter(words(text)) for text in texts], k1, b
        self.having = Counter(term for row in self.rows for term in row)
        self.mean = sum(row.total() for row in self.rows) / len(self.rows)

    def scores(self, query):
        """By the number of each row that has one of its terms."""
        found = Counter()
        for term, times in Counter(words(query)).items():
            rarity = math.log(
                1 + (len(self.rows) - self.having[term] + 0.5) / (self.having[term] + 0.5)
            )
            for number, row in enumerate(self.rows):
                if count := row.get(term):
                    length = 1 - self.b + self.b * row.total() / self.mean
                    found[number] += (
                        times * rarity * count * (self.k1 + 1) / (count + self.k1 * length)
                    )
        return found


def assert_best(hits, scores, limit, tolerance=1e-6):
    """Rows whose scores differ by rounding alone may come in either order."""
    best = sorted(scores.values(), reverse=True)[:limit]
    assert len({hit["id"] for hit in hits}) == len(hits) == len(best)
    for hit, score in zip(hits, best, strict=True):
        assert math.isclose(hit["distance"], score, rel_tol=tolerance, abs_tol=1e-9)
        assert math.isclose(scores[hit["id"]], score, rel_tol=tolerance, abs_tol=1e-9)
    ranks = [(-hit["distance"], hit["id"]) for hit in hits]
    assert ranks == sorted(ranks)


def bucket_of(folder, texts, segments=3, field=TEXT, group_rows=500):
    """A row's key is its number."""
    bucket, size = Bucket(folder, [INT_KEY, field]), -(-len(texts) // segments)
    for first in range(0, len(texts), size):
        part = texts[first : first + size]
        bucket.add_segment(
            {"id": range(first, first + len(part)), "text": part}, row_group_size=group_rows
        )
    return bucket


def schema_with(
    source,
    function=BM25,
    kind="SPARSE_FLOAT_VECTOR",
    dim=None,
    field=TEXT,
    virtual=False,
    **options,
):
    """The options are the text field's."""
    analyzed = replace(field, params=field.params | {"enable_analyzer": True} | options)
    schema = schema_for(source, [INT_KEY, analyzed], virtual)
    if function:
        schema.add_field(
            function.output_field_names[0], DataType[kind], **({"dim": dim} if dim else {})
        )
        schema.add_function(function)
    return schema


def open_texts(client, name, schema, kind="AUTOINDEX", metric="", **params):
    client.create_collection(name, schema=schema)
    job = refresh(client, name)
    if schema.functions:
        (output,) = schema.functions[0].output_field_names
        create_index(client, name, output, kind, metric, **params)
    client.load_collection(name)
    return job
