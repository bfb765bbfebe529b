"""Fixed data that targets rest on. ``python -m benchmarks reference`` recomputes them."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent


def load(kind):
    """``optima``: best known fits. ``boxes``: the ideal and reference points of hypervolumes."""
    return json.loads((FOLDER / f"{kind}.json").read_text())


def store(kind, name, entry):
    entries = sorted((load(kind) | {name: entry}).items())
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
    (FOLDER / f"{kind}.json").write_text(f"{{\n{lines}\n}}\n")
