"""Lance datasets and Vortex files, which the Python package reads with their makers' libraries."""

import json
import shutil
import subprocess
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import vortex

from support import duck
from support.common import FIELDS, INT_KEY, error_of, lasting_server, rows
from support.encodings import Field
from support.lakes import KEY, failure, keys_by_id, move, open_lake, served
from support.package import pymtable, script_output, write_command
from support.remote import KEYS
from support.server import Server
from support.snapshots import Bucket, at
from support.stores import ACCOUNT, ACCOUNT_KEY, REGION, SECRET

LANCE, VORTEX = '{"format":"lance-table"}', '{"format":"vortex"}'
KINDS = {"id": "Int64", "word": "VarChar", "vec": "FloatVector:8"}
VECTORS = np.random.default_rng(7).normal(size=(400, 8)).astype(np.float32)
both = pytest.mark.parametrize("spec", [LANCE, VORTEX], ids=["lance", "vortex"])


def lists_of(matrix):
    return pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])


def table_of(keys):
    words = [None if key % 7 == 0 else f"word {key}" for key in keys]
    return pa.table({"id": list(keys), "word": words, "vec": lists_of(VECTORS[list(keys)])})


def append(folder, spec, table):
    if spec == LANCE:
        lance.write_dataset(table, folder, mode="append" if folder.exists() else "create")
    else:
        folder.mkdir(exist_ok=True)
        vortex.io.write(table, str(folder / f"{len(list(folder.iterdir()))}.vortex"))
    return folder


def data_file_in(source):
    (path,) = [*source.glob("*.vortex"), *source.glob("data/*")]
    return path


def ids_of(source, **settings):
    with pymtable.open(source, **settings) as table:
        return sorted(table.scan(fields=["id"]).to_arrow()["id"].to_pylist())


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    return write_command(tmp_path_factory.mktemp("command"))


@pytest.fixture(scope="module")
def client(command, tmp_path_factory):
    with lasting_server(tmp_path_factory, program=command) as ours:
        yield ours.client()


@both
def test_refresh_search_and_take(client, name, tmp_path, spec):
    source = append(append(tmp_path / "set", spec, table_of(range(150))), spec, table_of([150]))
    open_lake(client, name, source, KINDS, spec)
    keys = keys_by_id(client, name)
    append(source, spec, table_of(range(151, 400)))
    assert move(client, name) == (1, 0, 1, 0)
    assert keys.items() < keys_by_id(client, name).items()

    for query in VECTORS[[3, 150, 399]] + 0.25:
        hits = client.search(name, [query], "id % 2 == 1", 5, ["id"])[0]
        distances = np.square(VECTORS - query).sum(axis=1)
        assert [hit["entity"]["id"] for hit in hits] == [
            key for key in np.argsort(distances) if key % 2
        ][:5]
    taken = client.get(name, [keys[7], keys[150]], output_fields=list(KINDS))
    assert [{field: row[field] for field in KINDS} for row in taken] == table_of(
        [7, 150]
    ).to_pylist()


@both
def test_every_type_reads_as_it_was_written(tmp_path, spec):
    moment = datetime(2020, 2, 29, 1, 2, 3, 4000, UTC)
    pairs = {
        "bool": (pa.bool_(), [True, False]),
        **{str(kind): (kind, [-128, 127]) for kind in (pa.int8(), pa.int16(), pa.int64())},
        "uint8": (pa.uint8(), [0, 255]),
        "uint32": (pa.uint32(), [1, 2**32 - 1]),
        "half": (pa.float16(), [1.5, -65504.0]),
        "double": (pa.float64(), [0.1, -1e300]),
        "text": (pa.string(), ["", "é\0" + "long" * 9]),
        "large": (pa.large_string(), ["a", "b"]),
        "coded": (pa.dictionary(pa.int32(), pa.string()), ["x", "y"]),
        "at": (pa.timestamp("ms", "UTC"), [moment, moment - timedelta(days=30000)]),
        "nanos": (pa.timestamp("ns", "UTC"), [moment, moment]),
        "numbers": (pa.list_(pa.int32()), [[], [1, 2, 3]]),
        "words": (pa.large_list(pa.string()), [["a", None], []]),
        "ragged": (pa.list_(pa.float64()), [[0.1], [0.2, 0.3]]),
        "vector": (pa.list_(pa.float32(), 3), [[1, 2, 3], [4, 5, 6]]),
        "a `b`.c" if spec == VORTEX else "a b": (pa.int32(), [1, 2]),
    }
    expected = {label: [None, *values] * 5 for label, (_, values) in pairs.items()}
    columns = {label: pa.array(expected[label], kind) for label, (kind, _) in pairs.items()}
    columns["day"] = pa.array([None, date(1969, 12, 31), date(2020, 1, 1)] * 5)
    expected["day"] = [
        None,
        datetime(1969, 12, 31, tzinfo=UTC),
        datetime(2020, 1, 1, tzinfo=UTC),
    ] * 5
    expected["exact"] = [None, "-12345678901234567890.12", "0.05"] * 5
    exact = [text and Decimal(text) for text in expected["exact"]]
    columns["exact"] = pa.array(exact, pa.decimal128(30, 2))
    expected["json"] = [None, '{"a":1}', "[]"] * 5
    columns["json"] = pa.array(expected["json"], pa.json_())
    columns["nested"] = pa.array([{"x": 1}] * 15)
    with pymtable.open(append(tmp_path / "set", spec, pa.table(columns))) as table:
        assert table.to_arrow().drop_columns(KEY).to_pydict() == expected
        some = table.query(filter=f"{KEY} in [5, 13]").to_arrow().drop_columns(KEY)
        assert some.to_pydict() == {label: [all[5], all[13]] for label, all in expected.items()}


@both
def test_a_large_file_in_small_memory(tmp_path, spec):
    vectors = np.random.default_rng(1).normal(size=(40_000, 128)).astype(np.float32)
    source = append(tmp_path / "set", spec, pa.table({"id": range(40_000), "v": lists_of(vectors)}))
    with pymtable.open(source, memory="32M", cache_size=0) as table:
        wanted = [0, 16_385, 39_999]
        hits = table.search(
            lists_of(vectors[wanted]), limit=1, metric="L2", fields=["id", "v"]
        ).to_arrow()
        assert hits["id"].to_pylist() == wanted
        assert hits["v"].to_pylist() == vectors[wanted].tolist()
        # These hold the GIL, or use threads of their own, while mtable's call the reader.
        assert pl.DataFrame(table.scan(fields=["id"]))["id"].to_list() == list(range(40_000))
        assert duck.connect().sql('SELECT sum(id) FROM "table"').fetchall() == [(799_980_000,)]


def test_lance_deletions_versions_and_cleaning(client, name, tmp_path):
    source = tmp_path / "set.lance"
    dataset = lance.write_dataset(table_of(range(300)), source, max_rows_per_file=100)
    open_lake(client, name, source, KINDS, LANCE)
    keys = keys_by_id(client, name)

    def live():
        return sorted(
            zip(*lance.dataset(source).to_table(["id", "word"]).to_pydict().values(), strict=True)
        )

    dataset.delete("id % 3 = 0 or id = 299")
    assert move(client, name) == (0, 1, 0, 0)
    assert keys_by_id(client, name) == {key: keys[key] for key, _ in live()}
    assert client.search(name, [VECTORS[3]], limit=1)[0][0].id != keys[3]

    dataset.update({"word": "'new'"}, "id = 4")
    dataset.cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert move(client, name) == (0, 1, 1, 0)
    assert served(client, name, "id", "word") == live() and (4, "new") in live()

    before, version = live(), dataset.version
    dataset.delete("id < 200")
    dataset.optimize.compact_files()
    move(client, name)
    assert served(client, name, "id", "word") == live() != before
    move(client, name, source, json.dumps({"format": "lance-table", "snapshot_id": version}))
    assert served(client, name, "id", "word") == before

    dataset.alter_columns({"path": "word", "name": "other"})
    assert "word" in failure(client, name, source, LANCE)


def test_lance_rows_are_those_of_the_refresh_after_a_restart(command, tmp_path, name):
    source, options = tmp_path / "set", ["--allow", tmp_path, "--data-dir", tmp_path / "data"]
    dataset = lance.write_dataset(table_of(range(20)), source)
    with Server(command, *options) as first:
        open_lake(first.client(), name, source, KINDS, LANCE)
        before = served(first.client(), name, "id", "word")
    dataset.delete("id < 5")
    dataset.drop_columns(["word"])
    dataset.add_columns({"word": "'other'"})
    with Server(command, *options) as second:
        client = second.client()
        client.load_collection(name)
        assert served(client, name, "id", "word") == before
        move(client, name)
        assert served(client, name, "id", "word") == [(key, "other") for key in range(5, 20)]


@pytest.mark.parametrize("folder", ["data", "_versions", "_deletions"])
def test_lance_files_must_lie_in_what_is_allowed(tmp_path, folder):
    source = append(tmp_path / "set", LANCE, table_of(range(6)))
    lance.dataset(source).delete("id = 5")
    shutil.copytree(source / folder, tmp_path / "elsewhere")
    for path in (source / folder).iterdir():
        path.unlink()
        path.symlink_to(tmp_path / "elsewhere" / path.name)
    with pytest.raises(pymtable.AccessDenied, match="--allow"):
        ids_of(source)
    assert ids_of(source, allow=tmp_path) == list(range(5))


def test_too_many_lance_fragments(tmp_path):
    dataset = lance.write_dataset(table_of([1]), tmp_path)
    fragments = [lance.FragmentMetadata(number, [], 1) for number in range(500_001)]
    overwrite = lance.LanceOperation.Overwrite(dataset.schema, fragments)
    lance.LanceDataset.commit(tmp_path, overwrite, read_version=dataset.version)
    with pytest.raises(pymtable.InvalidArgument, match="more than 500000 fragments"):
        ids_of(tmp_path)


@both
def test_in_a_bucket(minio, tmp_path, spec):
    append(tmp_path / "set", spec, table_of(range(9)))
    store = {"cloud_provider": "minio", "region": REGION}
    source = f"minio://127.0.0.1:{minio.port}/{minio.upload(tmp_path)}/set"
    assert ids_of(source, spec={"extfs": store | KEYS}) == list(range(9))
    with pytest.raises(pymtable.AccessDenied) as refusal:
        ids_of(source, spec=json.loads(spec) | {"extfs": store | KEYS | {"access_key_value": "no"}})
    assert SECRET not in str(refusal.value)
    public = f"minio://127.0.0.1:{minio.port}/{minio.upload(tmp_path, public=True)}/set"
    assert ids_of(public, spec={"extfs": store | {"anonymous": "true"}}) == list(range(9))


def test_lance_in_azure(azurite, tmp_path):
    append(tmp_path / "set", LANCE, table_of(range(9)))
    store = {"cloud_provider": "azure", "use_ssl": "false"}
    store |= {"access_key_id": ACCOUNT, "access_key_value": ACCOUNT_KEY}
    source = f"azure://127.0.0.1:{azurite.port}/{azurite.upload(tmp_path)}/set"
    assert ids_of(source, spec={"extfs": store}) == list(range(9))


@both
def test_a_damaged_file_is_named(command, tmp_path, spec):
    source = append(tmp_path / "set", spec, table_of(range(300)))
    assert subprocess.run([command, "verify", source], capture_output=True).returncode == 0
    path = data_file_in(source)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(pymtable.SourceError, match=path.name):
        ids_of(source)
    verdict = subprocess.run([command, "verify", source], capture_output=True, text=True)
    assert verdict.returncode == 1 and path.name in verdict.stdout


@both
def test_a_file_that_is_replaced_is_noticed(tmp_path, spec):
    source, other = (append(tmp_path / str(n), spec, table_of([n, n + 1])) for n in (1, 3))
    with pymtable.open(source, cache_size=0) as table:
        if spec == LANCE:  # Vortex would keep all of so small a file.
            assert table.count(filter="id > 0") == 2
        data_file_in(source).write_bytes(data_file_in(other).read_bytes())
        with pytest.raises(pymtable.CorruptData, match="since the collection"):
            table.count(filter="word != ''")


def test_lance_is_handed_nothing_but_its_own_place_and_keys(minio, proxy, tmp_path, monkeypatch):
    for name in ("set", "a%2e"):
        shutil.copytree(append(tmp_path / "made", LANCE, table_of([1])), tmp_path / "up" / name)
    spec = {"extfs": {"cloud_provider": "minio", "region": REGION} | KEYS}
    bucket = f"minio://127.0.0.1:{minio.port}/{minio.upload(tmp_path / 'up')}"
    with pytest.raises(pymtable.InvalidArgument, match="cannot hold %"):
        ids_of(f"{bucket}/a%2e", spec=spec)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
    assert ids_of(f"{bucket}/set", spec=spec) == [1] and proxy.connections == 0
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-the-operator")
    with pytest.raises(pymtable.AccessDenied, match="AWS_SESSION_TOKEN"):
        ids_of(f"{bucket}/set", spec=spec)


def test_an_empty_lance_dataset_keeps_its_vectors(tmp_path):
    with pymtable.open(append(tmp_path / "set", LANCE, table_of([1])[:0])) as table:
        assert len(table.search(VECTORS[0])) == 0


@both
def test_a_missing_reader_says_what_to_install(tmp_path, spec):
    source = append(tmp_path / "set", spec, table_of(range(5)))
    library = "lance" if spec == LANCE else "vortex"
    advice = f"pip install 'pymtable[{library}]'"
    assert advice in error_of("count", source)
    code = f"""
sys.modules[{library!r}] = None
try:
    pymtable.open(sys.argv[1])
except pymtable.InvalidArgument as error:
    print(error)
"""
    assert advice in script_output(code, source)


@both
def test_python_may_exit_amid_reads(tmp_path, spec):
    source = append(tmp_path / "set", spec, table_of(range(400)))
    code = """
server = pymtable.serve(sys.argv[1])
reader = pymtable.open(sys.argv[1]).to_reader()
print(len(reader.read_next_batch()))
import pyarrow.dataset
pyarrow.dataset.Scanner.from_batches(pymtable.open(sys.argv[1]).to_reader()).head(1)
"""
    assert script_output(code, source) == "400\n"


def as_milvus_would_in_vortex(column):
    """Vortex has no bytes of a fixed size."""
    if not pa.types.is_fixed_size_binary(column.type):
        return column
    return lists_of(np.frombuffer(b"".join(column.to_pylist()), np.uint8).reshape(len(column), -1))


def test_a_snapshot_with_vortex_column_groups(tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(range(10)))
    segment = bucket.add_segment(rows(range(10, 30)))
    bucket.add_deletes(segment, [(12, at(5))])
    with pymtable.open(bucket.snapshot()) as table:
        expected = table.to_arrow()
    for group, path in zip(segment.manifest["column_groups"], segment.data_files, strict=True):
        stored = pq.read_table(path)
        path.unlink()
        columns = {c: as_milvus_would_in_vortex(stored[c]) for c in stored.column_names}
        vortex.io.write(pa.table(columns), str(path := path.with_suffix(".vortex")))
        group["format"], group["files"][0]["path"] = "vortex", path.name
        group["files"][0]["properties"] = {}
    bucket.commit(segment)
    with pymtable.open(bucket.snapshot()) as table:
        assert table.to_arrow() == expected
        assert table.to_arrow()["id"].to_pylist() == [key for key in range(30) if key != 12]
        assert table.to_arrow()["vec"].to_pylist()[-1] == list(rows([29])["vec"][0])


def test_text_that_is_stored_out_of_line(tmp_path):
    texts, name = ["first " * 20_000, "second é " * 10_000], uuid.UUID(int=0xABCDEF << 90)
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "body", "Text")])

    def reference(row):
        return b"\x01\0\0\0" + name.bytes + row.to_bytes(4, "little")

    stored = [reference(1), b"\0inline", reference(0)]
    segment = bucket.add_segment({"id": [1, 2, 3], "body": pa.array(stored)})
    path = bucket.put(f"{segment.base.rpartition('/')[0]}/lobs/101/_data/{name}.vx", b"")
    vortex.io.write(pa.table({"text_data": texts}), str(path))
    with pymtable.open(bucket.snapshot()) as table:
        assert table.to_arrow()["body"].to_pylist() == [texts[1], "inline", texts[0]]
        assert table.query(filter="id == 3").to_arrow()["body"].to_pylist() == texts[:1]
    assert "pip install 'pymtable[vortex]'" in error_of("query", bucket.snapshot())

    bucket.add_segment({"id": [4], "body": pa.array([reference(2)])})
    with pymtable.open(bucket.snapshot()) as table, pytest.raises(OSError, match="no row 2"):
        table.to_arrow()
