"""Each instruction set's kernels give what plain sums give."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.paths import BUILD, ROOT


def checked(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def test_the_kernels_of_this_processor():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"AVX-512": {"avx512f", "avx512_vnni"}, "AVX2": {"avx2"}, "NEON": {"asimd"}}
    expected = [name for name, needed in needs.items() if needed <= flags]
    assert checked(BUILD / "tests/check_kernels") == [*expected, "scalar"]


def test_the_neon_kernels_under_emulation(tmp_path):
    tools = ["aarch64-linux-gnu-gcc", "qemu-aarch64"]
    if not all(map(shutil.which, tools)) and not os.environ.get("MTABLE_REQUIRE_EMULATOR"):
        pytest.skip("it needs what `scripts/install-packages emulator` installs")
    sources = [
        "tests/tools/index/check_kernels.c",
        "src/index/kernels.c",
        "src/index/kernels_neon.c",
        "src/index/codes.c",
        "src/base/arena.c",
    ]
    flags = "-O3 -std=c11 -D_GNU_SOURCE -ffp-contract=off -Wall -Wextra -Werror -static"
    flags += " -Iinclude -Isrc -ffunction-sections -Wl,--gc-sections"
    program = tmp_path / "check_kernels"
    subprocess.run([tools[0], *flags.split(), *sources, "-lm", "-o", program], cwd=ROOT, check=True)
    assert checked(tools[1], program) == ["NEON", "scalar"]
