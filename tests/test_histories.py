"""Seeded random histories of inserts, upserts and deletes, against a model of a live collection.

The model knows nothing of timestamps or logs: it applies each change to a list as it happens. The
history is flushed and compacted into files as Milvus might, and a snapshot is taken now and then.
"""

import itertools
import random
import zlib

import pytest

from support.common import INT_KEY, TAG, TEXT_KEY, VECTOR, contents, count, output, records
from support.server import open_collection, refresh
from support.snapshots import ALL_PARTITIONS, PARTITION_ID, Bucket, at

PARTITIONS = [PARTITION_ID, PARTITION_ID + 2]
CHANNELS = ["dml_0", "dml_1"]


class History:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.strings = seed % 2 == 1
        self.bucket = Bucket(
            folder,
            [TEXT_KEY if self.strings else INT_KEY, TAG, VECTOR],
            format_version=seed % 7,
            manifest_revision=seed % 6 + 1,
        )
        self.clock = itertools.count(at(1))
        self.serials = itertools.count()
        self.live = []  # The model: (key, partition, serial), oldest first.
        self.growing, self.pending = {}, {}  # Rows and deletes, by (partition, channel).
        self.l0 = []

    def key(self):
        number = self.random.randrange(60)
        return "k" * (number % 3) + f"é{number}" if self.strings else (number - 30) * (2**57 + 1)

    @staticmethod
    def channel(key):
        return CHANNELS[zlib.crc32(str(key).encode()) % 2]

    def insert(self, key, partition, time):
        serial = next(self.serials)
        self.live.append((key, partition, serial))
        self.growing.setdefault((partition, self.channel(key)), []).append((key, serial, time))

    def delete(self, key, partition, time):
        self.live = [
            row for row in self.live if row[0] != key or partition not in (row[1], ALL_PARTITIONS)
        ]
        self.pending.setdefault((partition, self.channel(key)), []).append((key, time))

    def flush(self):
        for (partition, channel), rows in self.growing.items():
            self.random.shuffle(rows)
            keys, serials, times = zip(*rows, strict=True)
            self.bucket.add_segment(
                {
                    "id": keys,
                    "tag": [str(s) for s in serials],
                    "vec": [[s, 0, 0, 0] for s in serials],
                },
                times,
                partition,
                channel,
                cuts=[
                    sorted(self.random.sample(range(1, len(rows)), len(rows) // 6))
                    for _ in range(3)
                ],
                row_group_size=self.random.randint(1, 8),
            )
        for (partition, channel), deletes in self.pending.items():
            self.random.shuffle(deletes)
            self.l0.append((self.bucket.add_l0(deletes, self.form(), partition, channel), deletes))
        self.growing, self.pending = {}, {}

    def form(self):
        return self.random.choice(["json", "multi", "delta"] + ([] if self.strings else ["comma"]))

    def compact_an_l0(self):
        """Moves its deletes into the logs of the segments that it covers."""
        l0, deletes = self.l0.pop(self.random.randrange(len(self.l0)))
        self.bucket.segments.remove(l0)
        for segment in self.bucket.segments:
            mine, its = segment.descriptor, l0.descriptor
            covered = its["partition_id"] in (mine["partition_id"], ALL_PARTITIONS)
            if (
                mine["segment_level"] != 1
                and covered
                and mine["channel_name"] == its["channel_name"]
            ):
                self.bucket.add_deletes(segment, deletes, self.form())

    def advance(self):
        for _ in range(self.random.randint(1, 2)):
            for _ in range(self.random.randint(5, 60)):
                key, time, choice = self.key(), next(self.clock), self.random.random()
                partition = self.random.choice(PARTITIONS)
                if choice < 0.5:
                    self.delete(key, self.random.choice([partition, ALL_PARTITIONS]), time)
                if choice > 0.25:  # Together with the delete, an upsert.
                    self.insert(key, partition, time)
            self.flush()
            while self.l0 and self.random.random() < 0.5:
                self.compact_an_l0()
        return self.bucket.snapshot()


@pytest.mark.parametrize("seed", range(14))
def test_every_snapshot_of_a_history(client, name, tmp_path, seed):
    history = History(tmp_path, seed)
    states = [(history.advance(), list(history.live)) for _ in range(3)]
    real, virtual = f"{name}_real", f"{name}_virtual"
    open_collection(client, real, states[0][0], history.bucket.fields)
    open_collection(client, virtual, states[0][0], history.bucket.fields, virtual=True)

    for source, live in [*states, states[1], states[0]]:  # Going back brings rows back.
        every = sorted((key, str(serial)) for key, _, serial in live)
        newest = sorted({key: str(serial) for key, _, serial in live}.items())
        oldest = {key: serial for key, _, serial in reversed(live)}
        for collection in (real, virtual):
            refresh(client, collection, source)
            assert count(client, collection) == len(live)
        assert contents(client, virtual) == every
        assert contents(client, real) == newest
        hits = client.search(real, [[-1, 0, 0, 0]], limit=15, output_fields=["tag"])[0]
        assert [int(hit["entity"]["tag"]) for hit in hits] == sorted(oldest.values())[:15]
        assert int(output("count", source)) == len(live)
        assert sorted((row["id"], row["tag"]) for row in records("query", source)) == newest
