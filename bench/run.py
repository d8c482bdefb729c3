"""Runs benchmarks and prints their tables. Exits with 1 if a target is missed."""

import argparse
import os
import sys
from pathlib import Path

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Before pyarrow loads.

import exact_search
import filters
import object_store
import refresh

BENCHMARKS = {"exact": exact_search, "filters": filters, "refresh": refresh, "store": object_store}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    build, met = arguments.build.resolve(), True
    for name in arguments.names or BENCHMARKS:
        print(f"\n{BENCHMARKS[name].__doc__}\n")
        met &= BENCHMARKS[name].run(build, build / "bench-data")
    sys.exit(0 if met else 1)
