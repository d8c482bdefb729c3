"""pyarrow reads back what the writer wrote."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.parquet_tools import (
    assert_all_match_pyarrow,
    chunk_range,
    required,
    run,
    seeded_table,
)


def rewritten(tmp_path, table):
    source, copy = tmp_path / "source.parquet", tmp_path / "copy.parquet"
    pq.write_table(table, source)
    run("parquet_copy", "--optional" if table.field(0).nullable else "--required", source, copy)
    back = pq.ParquetFile(copy, page_checksum_verification=True).read()
    assert back.equals(table)
    assert [field.metadata for field in back.schema] == [field.metadata for field in table.schema]
    return copy


@pytest.mark.parametrize("rows", [0, 1, 1001])
@pytest.mark.parametrize("nullable", [False, True])
def test_every_type(tmp_path, nullable, rows):
    table, _ = seeded_table(7, "", nullable, rows)
    assert_all_match_pyarrow([rewritten(tmp_path, table)])


@pytest.mark.parametrize("keys", [[5, -1, 5], ["", "😀", "doc"]])
def test_a_delete_log_has_two_columns_without_names(tmp_path, keys):
    arrays = [pa.array(keys), pa.array([469093213902995459] * 3)]
    fields = [
        pa.field("", array.type, False, {"PARQUET:field_id": str(i)})
        for i, array in enumerate(arrays)
    ]
    assert_all_match_pyarrow([rewritten(tmp_path, pa.table(arrays, pa.schema(fields)))])


def test_row_groups_are_bounded_by_rows(tmp_path):
    flags = pa.array([True, None, False] * 400_000)
    metadata = pq.read_metadata(rewritten(tmp_path, pa.table({"flag": flags})))
    groups = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    assert groups == [2**20, len(flags) - 2**20]


def test_row_groups_and_pages_are_bounded_by_bytes(tmp_path):
    path = rewritten(tmp_path, required(v=pa.repeat(pa.scalar(bytes(4096), pa.binary(4096)), 9000)))
    group = pq.read_metadata(path).row_group(0)
    assert (group.num_rows, group.column(0).compression) == (8192, "ZSTD")
    start, end = chunk_range(group.column(0))
    zstd_magic = bytes.fromhex("28b52ffd")
    assert path.read_bytes()[start:end].count(zstd_magic) == 32


def test_pages_have_checksums(tmp_path):
    path = rewritten(tmp_path, required(a=range(100)))
    content = bytearray(path.read_bytes())
    content[chunk_range(pq.read_metadata(path).row_group(0).column(0))[1] - 1] ^= 1
    with pytest.raises(OSError, match="CRC"):
        pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
