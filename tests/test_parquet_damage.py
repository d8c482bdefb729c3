"""Damaged files end in an error or a result. Most telling when built with sanitizers."""

import itertools

import pyarrow.parquet as pq
import pytest

from support.parquet_tools import CODECS, ECORRUPT, chunk_range, dump, required, run, seeded_table
from support.paths import real_data


def survive(paths, rounds):
    counts = [line.split() for line in run("parquet_damage", 1, rounds, *paths).splitlines()]
    assert len(counts) == len(paths)
    assert all(int(refused) > rounds // 8 for refused, _ in counts)
    assert any(int(read) for _, read in counts)


def test_damage_to_files_of_other_writers():
    paths = sorted(real_data("parquet-testing").glob("*.parquet"))
    survive([path for path in paths if path.stat().st_size < 20_000], rounds=400)


@pytest.mark.parametrize(("shape", "nullable"), [("", False), ("", True), ("LL", True)])
def test_damage_to_every_encoding_and_codec(tmp_path, shape, nullable):
    """One column to a file, and mostly uncompressed, so that damage reaches the decoders."""
    table, options = seeded_table(8, shape, nullable, rows=150)
    paths, codecs = [], itertools.cycle(CODECS[1:])
    for name in table.column_names:
        for version, codec in [("1.0", "none"), ("2.0", "none"), ("1.0", next(codecs))]:
            paths.append(tmp_path / f"{name}-{version}-{codec}.parquet")
            pq.write_table(
                table.select([name]),
                paths[-1],
                compression=codec,
                data_page_version=version,
                write_statistics=False,
                **options,
            )
    survive(paths, rounds=200)


def test_truncation_at_every_length(tmp_path):
    whole = tmp_path / "whole.parquet"
    pq.write_table(required(a=range(10)), whole, store_schema=False)
    content = whole.read_bytes()
    paths = [tmp_path / f"{size}.parquet" for size in range(len(content))]
    for size, path in enumerate(paths):
        path.write_bytes(content[:size])
    for path, result in zip(paths, dump(*paths), strict=True):
        assert result["code"] == ECORRUPT
        assert result["message"].startswith(f"{path}: ")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("page", ["dictionary", "data"])
def test_a_checksum_catches_a_flipped_byte(tmp_path, version, page):
    path = tmp_path / "checked.parquet"
    pq.write_table(
        required(a=range(300), b=range(300)),
        path,
        compression="none",
        row_group_size=100,
        data_page_version=version,
        write_page_checksum=True,
    )
    chunk = pq.read_metadata(path).row_group(2).column(1)
    content = bytearray(path.read_bytes())
    content[(chunk.data_page_offset if page == "dictionary" else chunk_range(chunk)[1]) - 9] ^= 1
    path.write_bytes(content)
    (result,) = dump(path)
    assert result["code"] == ECORRUPT
    assert result["message"].startswith(f'{path}: column "b" (leaf 1), row group 2: ')
    assert "checksum" in result["message"]
