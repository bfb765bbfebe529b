"""The ``optuna-janus`` command."""

import argparse
import json
from collections.abc import Sequence

from optuna_janus.analysis.summary import report
from optuna_janus.sources.storage import open_study


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="optuna-janus")
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "report", help="say what the sampler did in a stored study; never writes"
    )
    command.add_argument("storage", help="a database URL, a SQLite file or a Journal file (.log)")
    command.add_argument("--study-name", help="needed if the storage holds several studies")
    command.add_argument("--json", action="store_true", help="print JSON instead of text")
    arguments = parser.parse_args(argv)
    try:
        study = open_study(arguments.storage, arguments.study_name)
    except (OSError, ValueError, ImportError) as error:
        parser.exit(1, f"optuna-janus: {error}\n")
    summary = report(study)
    print(json.dumps(summary.to_dict(), indent=2) if arguments.json else summary)
