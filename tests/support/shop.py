"""A collection with deletes, nulls, ties and copies of keys, and plain-Python readings of it."""

import json
import random
from datetime import UTC, datetime, timedelta

import numpy as np

from support.encodings import Field
from support.server import index_and_load, refresh, schema_for
from support.snapshots import Bucket, at

FIELDS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "serial", "Int64"),
    Field(102, "brand", "VarChar", nullable=True, params={"max_length": 16}),
    Field(103, "shelf", "Int16", nullable=True),
    Field(104, "price", "Double", nullable=True),
    Field(105, "weight", "Float"),
    Field(106, "sold", "Bool", nullable=True),
    Field(107, "added", "Timestamptz", nullable=True),
    Field(108, "meta", "JSON", nullable=True),
    Field(109, "look", "FloatVector", params={"dim": 4}),
    Field(110, "text", "FloatVector", params={"dim": 4}),
    Field(111, "words", "SparseFloatVector"),
]
METRICS = {"look": "L2", "text": "COSINE", "words": "IP"}
BRANDS = ["", "a", "a\0", "a\0b", "ab", "b", "é", "漢", None]
MIXED = [
    None,
    True,
    False,
    -1,
    1,
    1.0,
    1.5,
    2**53,
    2**53 + 1,
    2.0**63,
    2**63 - 1,
    "1",
    "a",
    [1],
    {"a": 1},
]
DAY = 86_400_000_000


def iso(micros):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros or 0)
    return None if micros is None else moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def make_row(noise, key, serial):
    def maybe(value):
        return None if noise.random() < 0.15 else value

    shelf = noise.randrange(-3, 9)
    return {
        "id": key,
        "serial": serial,
        "brand": noise.choice(BRANDS),
        "shelf": maybe(shelf),
        "price": maybe(noise.randrange(-20, 200) / 4),
        "weight": noise.randrange(64) / 8,
        "sold": maybe(noise.random() < 0.5),
        "added": maybe(DAY * noise.randrange(-2, 30)),
        "meta": maybe({"size": noise.randrange(5), "a,b:c": noise.choice(MIXED)}),
        # A shelf's rows lie together, so that the best hits all fall in a few groups.
        "look": [shelf * 9.0, *(float(noise.randrange(-4, 5)) for _ in range(3))],
        "text": [float(np.float32(noise.gauss(0, 1))) for _ in range(4)],
        "words": {noise.randrange(12): noise.randrange(1, 9) / 4 for _ in range(3)},
    }


class Shop:
    """`rows` are the live ones, oldest first. With `copies`, some keys are in several segments."""

    def __init__(self, folder, copies=True, segments=3, rows=700):
        noise, self.bucket, self.rows = random.Random(7), Bucket(folder, FIELDS), []
        for number in range(segments):
            first = number * (rows - 100 * copies)
            keys = noise.sample(range(first, first + rows), rows)
            made = [make_row(noise, key, number * rows + i) for i, key in enumerate(keys)]
            columns = {field.name: [row[field.name] for row in made] for field in FIELDS}
            self.bucket.add_segment(columns, at(number), row_group_size=90)
            self.rows += [row | {"segment": number} for row in made if row["id"] % 11]
        self.bucket.add_l0([(key, at(99)) for key in range(0, segments * rows, 11)], "multi")
        self.source = self.bucket.snapshot()


def open_shop(client, name, shop):
    client.create_collection(name, schema=schema_for(shop.source, FIELDS))
    refresh(client, name)
    index_and_load(client, name, **METRICS)


def value_of(row, name):
    field, _, key = name.partition("[")
    return (row[field] or {}).get(json.loads(key[:-1])) if key else row[field]


def rank(value):
    """Booleans, numbers, strings, then lists and objects by their text; None last."""
    if isinstance(value, list | dict):
        return 3, json.dumps(value)
    kinds = {bool: 0, int: 1, float: 1, str: 2}
    return (4, 0) if value is None else (kinds[type(value)], value)


def ordered(items, specs, row_of=lambda item: item):
    """Stable. A spec is (name, descending, nulls first)."""
    for name, descending, nulls_first in reversed(specs):
        nulls = [item for item in items if value_of(row_of(item), name) is None]
        rest = [item for item in items if value_of(row_of(item), name) is not None]
        rest.sort(
            key=lambda item, name=name: rank(value_of(row_of(item), name)), reverse=descending
        )
        items = nulls + rest if nulls_first else rest + nulls
    return items


def newest(rows):
    return sorted({row["id"]: row for row in rows}.values(), key=lambda row: row["id"])


def score(field, query, row):
    if field == "words":
        shared = [value * row[field][i] for i, value in query.items() if i in row[field]]
        return np.float32(sum(shared)) if shared else None
    q, x = np.array(query, np.float32).astype(float), np.array(row[field])
    cosine = q @ x / (np.linalg.norm(q) * np.linalg.norm(x) or 1)
    return np.float32(((q - x) ** 2).sum() if field == "look" else cosine)


def best_first(hits, descending):
    """Of (row, score) pairs, one for each key."""
    hits = sorted(hits, key=lambda h: (-h[1] if descending else h[1], h[0]["id"], -h[0]["serial"]))
    seen = set()
    return [hit for hit in hits if not (hit[0]["id"] in seen or seen.add(hit[0]["id"]))]


def nearest(rows, field, query):
    scored = [(row, score(field, query, row)) for row in rows]
    return best_first([hit for hit in scored if hit[1] is not None], field != "look")


def groups_of(hits, names, size):
    """Lists of hits, in the order of each group's first."""
    groups = {}
    for hit in hits:
        groups.setdefault(tuple(rank(value_of(hit[0], name)) for name in names), []).append(hit)
    return [group[:size] for group in groups.values()]


def flat(groups):
    return [hit for group in groups for hit in group]
