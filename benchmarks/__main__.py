"""Command line of the benchmark suites."""

import argparse
import importlib
import os
from pathlib import Path

SUITES = (
    "fit", "large", "lynx", "wide", "scalar", "paper", "messy", "parallel",
    "front", "transfer", "overhead", "nist",
)  # fmt: skip


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--quick", action="store_true", help="a small sample; saves no results")
    parser.add_argument("--peers-only", action="store_true", help="only fill the peers' cache")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    for library in ("OMP", "OPENBLAS", "MKL"):  # read once, when NumPy is imported
        os.environ[f"{library}_NUM_THREADS"] = "1"

    from benchmarks.harness import Bench

    bench = Bench(arguments.suite, arguments.quick, arguments.peers_only, arguments.workers)
    importlib.import_module(f"benchmarks.{arguments.suite}").main(bench)
    bench.save(Path(__file__).parent / "results")


if __name__ == "__main__":
    main()
