"""BM25 over 100,000 WordNet glosses, beside the faster of bm25s and tantivy."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import bm25s
import numba
import numpy as np
import Stemmer
import tantivy
from tantivy import Filter, Occur, Query, TextAnalyzerBuilder, Tokenizer

from contest import THREADS, Table, take_turns
from datasets import kept
from driver import Driver
from support.encodings import Field
from support.snapshots import Bucket
from vector_sets import QUERIES, SEGMENTS, TOP_K, glosses

ROUNDS, SHORT_QUERY = 5, 3
WORD = r"[^\W_]+"


def write(texts: list[str], folder: Path) -> Path:
    fields = (
        Field(100, "id", "Int64", primary=True),
        Field(101, "text", "VarChar", params={"max_length": 65535}),
    )
    bucket = Bucket(folder, fields)
    for part in np.array_split(np.arange(len(texts)), SEGMENTS):
        bucket.add_segment({"id": part, "text": [texts[i] for i in part]})
    return bucket.snapshot()


class Tantivy:
    """Its index is in memory and has no positions. Scores alone are asked for."""

    def __init__(self, english: bool, threads: int) -> None:
        builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.lowercase())
        if english:
            builder = builder.filter(Filter.stemmer("english")).filter(Filter.stopword("english"))
        self.analyzer, self.threads = builder.build(), threads
        self.schema = (
            tantivy.SchemaBuilder()
            .add_text_field("text", tokenizer_name="ours", index_option="freq")
            .build()
        )

    def build(self, texts: list[str]) -> float:
        documents = [tantivy.Document(text=text) for text in texts]
        start = time.perf_counter()
        index = tantivy.Index(self.schema)
        index.register_tokenizer("ours", self.analyzer)
        writer = index.writer(500_000_000, self.threads)
        for document in documents:
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        self.searcher = index.searcher()
        return time.perf_counter() - start

    def search(self, texts: list[str], size: int) -> float:
        """Its queries are made beforehand, so that Python's share is not timed."""
        queries = [
            Query.boolean_query(
                [
                    (Occur.Should, Query.term_query(self.schema, "text", term, "freq"))
                    for term in self.analyzer.analyze(text)
                ]
            )
            for text in texts
        ]
        threads = self.threads if size > 1 else 1

        def ask(first: int) -> None:
            for query in queries[first::threads]:
                self.searcher.search(query, TOP_K, count=False)

        start = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(ask, range(threads)))
        return time.perf_counter() - start


class Bm25s:
    """With its numba back end. Its queries are tokenized beforehand."""

    def __init__(self, english: bool, threads: int) -> None:
        self.threads = threads
        self.tokenize = partial(
            bm25s.tokenize,
            token_pattern=WORD,
            stopwords="en" if english else None,
            stemmer=Stemmer.Stemmer("english") if english else None,
            show_progress=False,
        )

    def build(self, texts: list[str]) -> float:
        start = time.perf_counter()
        self.index = bm25s.BM25(k1=1.2, b=0.75, method="lucene", backend="numba")
        self.index.index(self.tokenize(texts), show_progress=False)
        return time.perf_counter() - start

    def search(self, texts: list[str], size: int) -> float:
        queries, found = self.tokenize(texts, return_ids=False), []
        threads = self.threads if size > 1 else 1
        numba.set_num_threads(threads)
        start = time.perf_counter()
        for first in range(0, len(queries), size):
            found.append(
                self.index.retrieve(
                    queries[first : first + size], k=TOP_K, n_threads=threads, show_progress=False
                )
            )
        seconds = time.perf_counter() - start
        self.best = np.concatenate([result.scores for result in found])
        return seconds

    def check(self, texts: list[str], keys: list[int]) -> None:
        """Our hits must score, by its count, as its own do."""
        for query, hits, best in zip(
            self.tokenize(texts, return_ids=False),
            np.reshape(keys, (-1, TOP_K)),
            self.best,
            strict=True,
        ):
            known = [term for term in query if term in self.index.vocab_dict]
            ours = np.where(hits < 0, 0, self.index.get_scores(known)[hits]) if known else 0
            if not np.allclose(ours, best, rtol=1e-4):
                raise SystemExit(f"wrong hits for {query}")


def compare(
    build: Path, data: Path, analyzer: str, threads: int, tables: tuple[Table, Table]
) -> None:
    everything = glosses(np.random.default_rng(2))
    texts, long = everything[QUERIES:], everything[:QUERIES]
    short = [" ".join(sorted(text.split(), key=len)[-SHORT_QUERY:]) for text in long]
    source, file = kept(data / "texts", partial(write, texts)), data / "texts" / "queries.txt"
    peers: Any = Bm25s(analyzer == "english", threads), Tantivy(analyzer == "english", threads)
    with Driver.of_mtable(build, source, threads) as driver:

        def seconds(*words: Any) -> float:
            return driver.ask(*words)[0]

        ours = partial(seconds, "bm25", json.dumps({"type": analyzer}))
        result = take_turns(ours, [partial(peer.build, texts) for peer in peers], ROUNDS)
        cells: Any = (
            analyzer,
            threads,
            f"{result.ours:.2f}",
            f"{result.theirs:.2f}",
            type(peers[result.peer]).__name__.lower(),
        )
        tables[0].add(*cells, result=result.share, met=result.share <= 1)
        for label, queries in (("Glosses", long), ("Three words", short)):
            file.write_text("\n".join(queries))
            for size in (1, 100):
                theirs = [partial(peer.search, queries, size) for peer in peers]
                result = take_turns(partial(seconds, "texts", size, file), theirs, ROUNDS)
                if (
                    analyzer == "standard"
                ):  # bm25s drops stop words before it stems, and Milvus after.
                    peers[0].check(queries, driver.ask("texts", size, file)[1])
                rates = (f"{len(queries) / time:,.0f}" for time in result[:2])
                cells = (
                    analyzer,
                    label,
                    size,
                    threads,
                    *rates,
                    type(peers[result.peer]).__name__.lower(),
                )
                tables[1].add(*cells, result=1 / result.share, met=result.share <= 1)


def run(build: Path, data: Path) -> bool:
    tables = (
        Table("Analyzer", "Threads", "mtable, s", "Peer, s", "Faster peer", "Share"),
        Table(
            "Analyzer",
            "Queries",
            "In a call",
            "Threads",
            "mtable, queries/s",
            "Peer, queries/s",
            "Faster peer",
            "Ratio",
        ),
    )
    for analyzer in ("standard", "english"):
        for threads in THREADS:
            compare(build, data, analyzer, threads, tables)
    return all([table.show() for table in tables])  # noqa: C419  Each is shown.
