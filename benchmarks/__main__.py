"""Command line of the benchmark suites."""

import argparse
import os
import sys

SUITES = (
    "calibrate", "again", "fit", "sparse", "short", "scalar", "front", "transfer", "messy", "wide",
    "paper", "nist", "coverage", "stopping", "overhead", "interfaces", "ablations",
)  # fmt: skip


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    add = parser.add_argument
    add("command", choices=[*SUITES, "all", "check", "reference"])
    add("names", nargs="*", help="further suites; or the suites to check; or problems' references")
    add("--workers", type=positive, default=os.cpu_count())
    add("--ours-only", action="store_true", help="stop rather than run a peer that is not cached")
    add("--long", action="store_true", help="the slow tables of wide, paper and overhead")
    add("--per-problem", action="store_true", help="print every problem's figures")
    add("--no-save", action="store_true", help="leave the committed results as they are")
    add = parser.add_argument_group("a part of a suite, of which nothing is saved").add_argument
    add("--groups", nargs="+", default=["*"], metavar="PATTERN")
    add("--problems", nargs="+", default=["*"], metavar="PATTERN")
    add("--seeds", type=positive)
    add("--tuned-only", action="store_true", help="leave out the problems that are set aside")
    arguments = parser.parse_intermixed_args()
    if arguments.command == "check" and arguments.seeds:
        parser.error("check takes no --seeds: its seeds are those of the committed figures")
    if arguments.command in SUITES:
        arguments.names = [arguments.command, *arguments.names]
    if arguments.command != "reference":
        arguments.names = arguments.names or SUITES
        if unknown := sorted(set(arguments.names) - set(SUITES)):
            parser.error(f"no suite is named {unknown[0]}; choose from {', '.join(SUITES)}")
    return arguments


def main():
    arguments = parse()
    for library in ("OMP", "OPENBLAS", "MKL"):  # read once, when NumPy or torch is imported
        os.environ[f"{library}_NUM_THREADS"] = "1"

    from benchmarks.harness.commands import execute

    return execute(arguments)


if __name__ == "__main__":
    sys.exit(main())
