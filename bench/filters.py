"""Filtered counts beside DuckDB, and look-ups by key, on 10,000,000 loaded rows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from contest import CORES, THREADS, Outcome, Table, take_turns, timed
from datasets import kept
from driver import Driver
from support import duck
from support.encodings import Field
from support.snapshots import Bucket

SEGMENTS, SEGMENT_ROWS, WARM_UPS, ROUNDS = 100, 100_000, 3, 7
GET_CALLS, MOST_GET_RATIO = 20_000, 3
FIELDS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "n", "Int32"),
    Field(102, "price", "Double"),
    Field(103, "brand", "VarChar", params={"max_length": 16}),
    Field(104, "title", "VarChar", params={"max_length": 64}),
    Field(105, "meta", "JSON"),
]
SYLLABLES = [c + v for c in "bcdfghklmnprstvz" for v in "aeiou"]
WORDS = pa.array([a + b + c for a in SYLLABLES for b in SYLLABLES for c in ("", "n", "ck")])
FEW, MANY = list(range(7, 100_000, 10_000)), list(range(3, 1_000_000, 1000))
BRANDS = WORDS[:1000:100].to_pylist()
# Each is a filter and the ways to write it for DuckDB; `variant` is `meta` as its VARIANT type.
FILTERS = {
    "Int32 range": ("n >= 200000 and n < 300000", None),
    "Double range": ("price > 10.5 and price <= 60", None),
    "Two ranges": ("n < 500000 and price > 90", None),
    "`in`, 10 integers": (f"n in {FEW}", None),
    "`in`, 1,000 integers": (
        f"n in {MANY}",
        [f"n in {tuple(MANY)}", f"n in (select unnest({MANY}))"],
    ),
    "`in`, 10 strings": (f"brand in {BRANDS}", None),
    "`like`, prefix": ("title like 'ka%'", None),
    "`like`, suffix": ("title like '%lock'", None),
    "`like`, substring": ("title like '%mano%'", None),
    "`like`, two substrings": ("title like '%ba%zu%'", None),
    "JSON number": (
        "meta['size'] > 900",
        [
            "(meta->>'size')::int > 900",
            *(f"variant.size::{t} > 900" for t in ("bigint", "ubigint")),
        ],
    ),
    "JSON nested string": (
        f"meta['maker']['name'] == '{BRANDS[1]}'",
        [
            f"(meta->>'$.maker.name') = '{BRANDS[1]}'",
            f"variant.maker.name::varchar = '{BRANDS[1]}'",
        ],
    ),
}


def draw(random: Any, keys: Any) -> dict[str, Any]:
    def words(among: int = len(WORDS)) -> Any:
        return WORDS.take(random.integers(0, among, len(keys)))

    def digits(below: int) -> Any:
        return pa.array(random.integers(0, below, len(keys))).cast(pa.string())

    parts = [
        '{"colour":"',
        words(20),
        '","size":',
        digits(1000),
        ',"maker":{"name":"',
        words(1000),
        '","year":',
        digits(2000),
        "}}",
    ]
    return {
        "id": pa.array(keys),
        "n": pa.array(random.integers(0, 1_000_000, len(keys), np.int32)),
        "price": pa.array(random.random(len(keys)) * 100),
        "brand": words(1000),
        "title": pc.binary_join_element_wise(*(words() for _ in range(5)), " "),
        "meta": pc.binary_join_element_wise(*parts, "").cast(pa.binary()),
    }


def write(folder: Path) -> tuple[Path, Path]:
    """Values are in no order, so statistics rule nothing out. Every segment spans all keys."""
    random, bucket, tables = np.random.default_rng(5), Bucket(folder, FIELDS), []
    keys = random.permutation(SEGMENTS * SEGMENT_ROWS).reshape(SEGMENTS, -1) * 7919
    for part in keys:
        tables.append(pa.table(draw(random, np.sort(part))))
        bucket.add_segment(
            {name: tables[-1][name].combine_chunks() for name in tables[-1].column_names}
        )
    pq.write_table(pa.concat_tables(tables), folder / "rows.parquet")
    random.choice(keys.ravel(), 10 * GET_CALLS).tofile(folder / "large.keys")
    random.choice(keys[0], 10 * GET_CALLS).tofile(folder / "small.keys")
    return bucket.snapshot(), bucket.snapshot(bucket.segments[:1])


def open_peer(folder: Path) -> Any:
    peer = duck.connect()
    columns = "* replace (decode(meta)::json as meta), decode(meta)::json::variant as variant"
    peer.execute(
        f"create table plain as select {columns} from read_parquet(?)",
        [str(folder / "rows.parquet")],
    )
    # Compression brings dictionaries, and splits a VARIANT into typed columns.
    peer.execute("attach ':memory:' as packed (compress)")
    peer.execute("create table packed.rows as from plain; checkpoint packed")
    return peer


def compare(ours: Driver, peer: Any, text: str, forms: list[str]) -> tuple[float, Outcome]:
    """Also gives the seconds of our first count."""
    first, (expected,) = ours.ask("count", text)

    def check(found: Sequence[int]) -> None:
        if list(found) != [expected] or not expected:
            raise SystemExit(f"{text} is counted as {expected} and as {found}")

    def mine() -> float:
        seconds, found = ours.ask("count", text)
        check(found)
        return seconds

    def theirs(clause: str) -> None:
        check(peer.execute(f"select count(*) from {clause}").fetchone())

    clauses = [f"{table} where {form}" for table in ("plain", "packed.rows") for form in forms]
    best = min(clauses, key=lambda clause: min(timed(theirs, clause) for _ in range(2)))
    return first, take_turns(mine, [partial(timed, theirs, best)], ROUNDS, WARM_UPS)


def compare_gets(build: Path, folder: Path, large: Path, small: Path) -> bool:
    def microseconds(driver: Driver, keys: str) -> float:
        return driver.ask("get", GET_CALLS, folder / keys)[0] / GET_CALLS * 1e6

    with (
        Driver.of_mtable(build, large, CORES) as many,
        Driver.of_mtable(build, small, CORES) as few,
    ):
        on_few = partial(microseconds, few, "small.keys")
        outcome = take_turns(partial(microseconds, many, "large.keys"), [on_few], ROUNDS)
    table = Table("`get` of 10 keys, µs", "On 100,000 rows, µs", "Ratio")
    times = f"{outcome.ours:.1f}", f"{outcome.theirs:.1f}"
    table.add(*times, result=outcome.share, met=outcome.share <= MOST_GET_RATIO)
    return table.show()


def run(build: Path, data: Path) -> bool:
    large, small = kept(folder := data / "filters", write)
    peer = open_peer(folder)
    table = Table("Threads", "Filter", "mtable at first, ms", "mtable, ms", "DuckDB, ms", "Ratio")
    for threads in THREADS:
        peer.execute(f"set threads = {threads}")
        with Driver.of_mtable(build, large, threads) as ours:
            for name, (text, forms) in FILTERS.items():
                in_sql = text.replace("[", "(").replace("]", ")")
                first, outcome = compare(ours, peer, text, forms or [in_sql])
                times = (f"{1000 * seconds:.1f}" for seconds in (first, *outcome[:2]))
                table.add(threads, name, *times, result=1 / outcome.share, met=outcome.share <= 1)
    return table.show() & compare_gets(build, folder, large, small)
