"""Runs benchmarks and prints their tables. Exits with 1 if a target is missed."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from support import stores

BENCHMARKS = {
    "exact": "exact_search",
    "approximate": "approximate",
    "start": "start",
    "clients": "clients",
    "text": "text_search",
    "filters": "filters",
    "refresh": "refresh",
    "audits": "audits",
    "decoding": "decoding",
    "python": "python_package",
    "ray": "ray_fragments",
    "store": "object_store",
    "serving": "serving",
    "soak": "soak",
    "scale": "scale",
}


def prepare_peers() -> None:
    """Before their libraries load."""
    # The Makefile gives this process huge pages. mtable must ask for its own.
    os.environ.pop("GLIBC_TUNABLES", None)
    stores.isolate_environment()
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"  # It does not know new processors.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--sets", default="", help="only the vector sets with this in their name")
    arguments = parser.parse_args()
    prepare_peers()
    os.environ["MTABLE_BENCH_SETS"] = arguments.sets
    build, met = arguments.build.resolve(), True
    for name in arguments.names or BENCHMARKS:
        benchmark = importlib.import_module(BENCHMARKS[name])
        print(f"\n{benchmark.__doc__}\n")
        met &= benchmark.run(build, build / "bench-data")
    sys.exit(0 if met else 1)
