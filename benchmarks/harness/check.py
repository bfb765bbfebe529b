"""The two-minute tier: our side alone, on tuned problems, against the committed targets."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np

from benchmarks.harness.measure import Bar, against, clearly_worse, geometric_mean
from benchmarks.harness.pages import FOLDER
from benchmarks.harness.plan import Table
from benchmarks.harness.results import load_side


class StaleBaselineError(Exception):
    """The suite has a problem that its committed figures lack."""


@dataclass(frozen=True)
class Change:
    """Figures by problem, of which higher is better."""

    name: str
    now: dict[str, float]
    committed: dict[str, float]

    @property
    def is_worse(self):
        ratios = [self.now[name] / self.committed[name] for name in self.now]
        return min(ratios) == 0 or clearly_worse(ratios)


def write_baseline(name, measured, figures):
    entries = []
    for group, results in measured:
        for result in results if group.quick_seeds else ():
            bar, curves = result.least.bar, result.ours.curves[: group.quick_seeds]
            quick = against(bar, result.case.measure, curves).speed_up
            entry = {"group": group.name, "problem": result.case.name, **dataclasses.asdict(bar)}
            entries.append(entry | {"cost": round(bar.cost, 4), "quick": round(quick, 5)})
    entries += [{"group": k, "problem": k, "quick": round(v, 5)} for k, v in figures.items()]
    lines = ",\n".join(map(json.dumps, entries))
    (FOLDER / f"{name}.json").write_text(f"[\n{lines}\n]\n")


def committed_targets(name):
    """A suite's entries, by group and problem."""
    entries = json.loads((FOLDER / f"{name}.json").read_text())
    return {(entry["group"], entry["problem"]): entry for entry in entries}


def changes(name, suite, selection, cache):
    if not (FOLDER / f"{name}.json").exists():
        print(f"{name} has no committed figures; `python -m benchmarks {name}` writes them.")
        return
    baseline = committed_targets(name)

    def committed(*key):
        if key not in baseline:
            raise StaleBaselineError(f"{name}.json lacks {key}; run `python -m benchmarks {name}`")
        return baseline[key]

    for group in dataclasses.replace(selection, tuned_only=True).of(suite):
        if not group.quick_seeds:
            continue
        known = {case.name: committed(group.name, case.name) for case in group.cases}
        calls = {case.name: case.our_calls(group.ours, group.quick_seeds) for case in group.cases}
        cache.fill([call for side in calls.values() for call in side], group.name)
        now = {}
        for case in group.cases:
            bar = Bar(*(known[case.name][field] for field in ("peer", "targets", "cost")))
            curves = load_side(cache, calls[case.name], group.unit).curves
            now[case.name] = against(bar, case.measure, curves).speed_up
        yield Change(group.name, now, {problem: known[problem]["quick"] for problem in now})
    if suite.figures and selection.is_whole:
        for label, value in suite.figures(cache).items():
            yield Change(label, {label: value}, {label: committed(label, label)["quick"]})


def table(name, found, per_problem):
    rows = []
    for change in found:
        pairs = {key: (change.now[key], change.committed[key]) for key in change.now}
        with np.errstate(divide="ignore"):  # a count may fall to zero
            now, before = geometric_mean(list(pairs.values()), axis=0)
        rows.append([change.name, now, before, now / before, "WORSE" if change.is_worse else "ok"])
        if per_problem and len(pairs) > 1:
            rows += [[f"- {key}", a, b, a / b, ""] for key, (a, b) in pairs.items()]
    return Table(name, ["group", "now", "committed", "ratio", "verdict"], rows)
