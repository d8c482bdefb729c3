"""The writers of the fuzzers' seeds keep working between the rare times that they are needed."""

from support.package import pymtable
from support.paths import ROOT

# isort: split
from fuzz.seeds.__main__ import write


def test_every_harness_gets_seeds(tmp_path):
    write(tmp_path / "seeds", tmp_path / "sample")
    harnesses = {path.stem for path in (ROOT / "tests/fuzz/harnesses").iterdir()}
    assert {path.parent.name for path in tmp_path.glob("seeds/*/*")} == harnesses
    assert len(pymtable.open(tmp_path / "sample/snapshot.json")) > 0
