"""The reader against pyarrow, on files from real writers and on seeded ones."""

import itertools
import random
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.parquet_tools import (
    CODECS,
    DELTA,
    ECORRUPT,
    assert_all_match_pyarrow,
    assert_matches_pyarrow,
    chunk_range,
    dump,
    required,
    rows_of,
    seeded_table,
)
from support.paths import real_data

LOCAL_READ_SIZE = 2 << 20


def test_files_of_other_writers():
    paths = sorted(real_data("parquet-testing").glob("*.parquet"))
    assert paths
    for path, result in zip(paths, dump(*paths), strict=True):
        # pyarrow shows a map without values as a plain list.
        assert_matches_pyarrow(path, result, check_structs=path.stem != "map_no_value")


def test_files_of_milvus():
    paths = sorted(real_data("milvus").rglob("*.parquet"))
    assert paths
    assert_all_match_pyarrow(paths)


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize("shape", ["", "L", "LL", "S", "SLS", "ML"])
def test_codecs_encodings_and_page_versions(tmp_path, shape, nullable):
    table, options = seeded_table(1, shape, nullable, rows=100 if shape else 700)
    paths = []
    for codec, version in itertools.product(CODECS, ["1.0", "2.0"]):
        paths.append(tmp_path / f"{codec}-{version}.parquet")
        pq.write_table(
            table,
            paths[-1],
            compression=codec,
            data_page_version=version,
            row_group_size=len(table) * 3 // 5 + 1,
            write_page_checksum=True,
            **options,
        )
    first, *others = dump(*paths)
    assert_matches_pyarrow(paths[0], first)
    for result in others:
        assert result["code"] == 0, result["message"]
        for leaf, checked in zip(result["leaves"], first["leaves"], strict=True):
            assert leaf["column"] == checked["column"]
    metadata = pq.read_metadata(paths[0]).row_group(0)
    chunks = {c.path_in_schema: c for c in map(metadata.column, range(metadata.num_columns))}
    for path, encoding in options["column_encoding"].items():
        assert encoding in chunks[path].encodings


def test_deltas_of_every_bit_width(tmp_path):
    generator = random.Random(2)
    columns = {
        str(bits): [generator.getrandbits(bits) - 2**63 for _ in range(300)] for bits in range(65)
    }
    path = tmp_path / "deltas.parquet"
    pq.write_table(required(**columns), path, use_dictionary=False, column_encoding=DELTA)
    assert_all_match_pyarrow([path])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_dictionary_indices_of_every_bit_width(tmp_path, version):
    generator = random.Random(5)
    paths = []
    for bits in range(1, 19):
        values = [*range(2**bits), *(generator.getrandbits(bits) for _ in range(1501))]
        generator.shuffle(values)
        with_null = [*values[:-700], None, *values[-699:]]
        table = pa.table({"full": values, "with_null": with_null})
        paths.append(tmp_path / f"{bits}.parquet")
        pq.write_table(table, paths[-1], data_page_version=version, dictionary_pagesize_limit=2**22)
    assert_all_match_pyarrow(paths)


def test_empty_and_all_null_columns(tmp_path):
    table, options = seeded_table(3, "", True, rows=50)
    nulls = pa.table([pa.nulls(50, field.type) for field in table.schema], table.schema)
    paths = []
    for (name, content), version in itertools.product(
        {"empty": table[:0], "nulls": nulls}.items(), ["1.0", "2.0"]
    ):
        paths.append(tmp_path / f"{name}-{version}.parquet")
        pq.write_table(content, paths[-1], data_page_version=version, **options)
    assert_all_match_pyarrow(paths)
    assert_all_match_pyarrow(paths[:2], "--window")


@pytest.mark.parametrize("window", [[], ["--window"]])
def test_vectors_and_keys_in_dictionaries(tmp_path, window):
    distinct = range(3000)
    orders = {
        "distinct": distinct,
        "repeat_at_once": [0, *distinct[:-1]],
        "repeat_late": [*distinct[:1100], 7, *distinct[1100:-1]],
        "repeat_after_all": [i % 1024 for i in distinct],
    }
    generator = random.Random(4)
    vectors = pa.array([generator.randbytes(64) for _ in distinct], pa.binary(64))
    table = required(
        **{f"vector_{name}": vectors.take(list(order)) for name, order in orders.items()},
        **{f"key_{name}": list(order) for name, order in orders.items()},
    )
    paths = []
    for codec, limit in itertools.product(["none", "zstd"], [0, 4096, 1 << 20]):
        paths.append(tmp_path / f"{codec}-{limit}.parquet")
        pq.write_table(
            table,
            paths[-1],
            compression=codec,
            use_dictionary=limit > 0,
            dictionary_pagesize_limit=limit or None,
            row_group_size=2500,
        )
    assert_all_match_pyarrow(paths, *window)


def test_a_window_refuses_a_null(tmp_path):
    path = tmp_path / "null.parquet"
    pq.write_table(pa.table({"full": [1, 2, 3], "gap": [1, None, 3]}), path)
    (result,) = dump("--window", path)
    assert (result["code"], len(result["leaves"])) == (ECORRUPT, 1)
    assert 'column "gap"' in result["message"] and "null" in result["message"]


def test_bounds_and_sizes(tmp_path):
    generator = random.Random(5)
    numbers = [generator.randrange(-100, 100) for _ in range(90)]
    ordered = {
        "int8": (pa.array(numbers, pa.int8()), struct.Struct("<i").pack),
        "int64": (pa.array([n << 40 for n in numbers]), struct.Struct("<q").pack),
        "real": (pa.array([n + 0.5 for n in numbers]), struct.Struct("<d").pack),
        "text": (pa.array(["aé😀"[n % 3] * abs(n) for n in numbers]), str.encode),
    }
    unordered = {
        "unsigned": pa.array([n % 2**32 for n in numbers], pa.uint32()),
        "binary": pa.array([bytes([n % 256]) for n in numbers]),
        "all_null": pa.nulls(90, pa.int64()),
    }
    table = pa.table({name: array for name, (array, _) in ordered.items()} | unordered)
    path, bare = tmp_path / "bounds.parquet", tmp_path / "bare.parquet"
    pq.write_table(table, path, row_group_size=30)
    pq.write_table(table, bare, write_statistics=False)
    result, bare_result = dump(path, bare)
    assert not any("min" in leaf["chunks"][0] for leaf in bare_result["leaves"])
    metadata = pq.read_metadata(path)
    for i, name in enumerate(table.column_names):
        for group in range(3):
            chunk = metadata.row_group(group).column(i)
            expected = {
                "first_row": 30 * group,
                "stored": chunk.total_compressed_size,
                "uncompressed": chunk.total_uncompressed_size,
            }
            if name in ordered:
                array, encode = ordered[name]
                values = array[30 * group : 30 * group + 30].to_pylist()
                expected |= {"min": encode(min(values)).hex(), "max": encode(max(values)).hex()}
            assert result["leaves"][i]["chunks"][group] == expected


def test_only_the_asked_ranges_are_read(tmp_path):
    path = tmp_path / "ranges.parquet"
    table = required(a=range(40000), b=range(1, 40001), c=range(2, 40002))
    pq.write_table(table, path, row_group_size=4000, compression="none")
    (result,) = dump("--leaf", 1, "--groups", 3, 4, path)
    metadata = pq.read_metadata(path)
    ranges = [chunk_range(metadata.row_group(group).column(1)) for group in range(3, 7)]
    assert result["reads"] == [[start, end - start] for start, end in ranges]
    assert rows_of(result["leaves"][0]["column"]) == [
        struct.pack("<q", n) for n in range(12001, 28001)
    ]


@pytest.mark.parametrize("group_rows", [256, 9000])
def test_reads_are_merged_and_bounded(tmp_path, group_rows):
    path = tmp_path / "vectors.parquet"
    data = pa.py_buffer(random.Random(6).randbytes(9000 * 1024))
    vectors = pa.Array.from_buffers(pa.binary(1024), 9000, [None, data])
    pq.write_table(required(v=vectors), path, row_group_size=group_rows, compression="none")
    (result,) = dump(path)
    assert_matches_pyarrow(path, result)
    assert len(result["reads"]) == 5
    assert all(size <= LOCAL_READ_SIZE for _, size in result["reads"])
    for (start, size), (following, _) in itertools.pairwise(result["reads"]):
        assert following == start + size


def test_the_footer_size_is_only_a_hint(tmp_path):
    path = tmp_path / "footer.parquet"
    pq.write_table(required(a=range(1000)), path, row_group_size=1)
    size = pq.read_metadata(path).serialized_size + 8
    for hint, reads in {size: 1, 0: 2, 3: 2, 100: 2, size + 1: 1, 2**63: 2}.items():
        (result,) = dump("--footer-size", hint, "--groups", 999, 1, path)
        assert len(result["footer_reads"]) == reads, hint
        assert rows_of(result["leaves"][0]["column"]) == [struct.pack("<q", 999)]
