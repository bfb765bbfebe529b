"""``report``: what the sampler did, and whether it helped."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import TrialState

from optuna_janus.analysis.diagnosis import STATUSES, diagnose, status_of
from optuna_janus.analysis.explanation import loss_terms
from optuna_janus.analysis.optima import Runs
from optuna_janus.analysis.progress import follow_front, source_weights
from optuna_janus.analysis.text import Printable, aligned, json_types, show
from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import smallest
from optuna_janus.data.note import Origin
from optuna_janus.models.jacobian import Neighbourhood
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.vectors import COMPONENT_LOSSES

MOST_LINES = 12
MOST_COMPONENTS = 5
MEANINGS = {
    Origin.OTHER: "enqueued, added, or from another sampler",
    Origin.X0: "your starting point",
    Origin.STARTUP: "random, or the middle of the space",
    Origin.CHECK: "repeats a trial, in case the objective changed",
    Origin.RESTART: "a new place after convergence",
    Origin.PROBE: "measures a slope",
    Origin.STEP: "trust-region step on the model",
    Origin.MEASURE: "measures the Jacobian at the optimum",
    Origin.NEIGHBOUR: "another category or integer",
    Origin.CMA: "drawn by CMA-ES",
    Origin.CMIX: "drawn along flat directions",
    Origin.ELITE: "the model's optimum, for CMA-ES",
    Origin.BAYES: "the best hope of a Gaussian process",
    Origin.NSGA: "bred by NSGA-II, or its first population",
    Origin.INFILL: "model-guided step from the front",
    Origin.JUMP: "one parameter of a front point moved",
    Origin.OPENING: "from the sources' best regions",
    Origin.TRANSFER: "scored by the sources and this study",
    Origin.TPE: "scored by this study alone",
}


@dataclass(frozen=True)
class BestTrial:
    number: int
    values: list[float]
    params: dict[str, Any]
    origin: str


@dataclass(frozen=True)
class Optimum:
    """``found`` counts the independent starts that ended here."""

    number: int
    value: float
    params: dict[str, Any]
    found: int


@dataclass(frozen=True)
class OriginCount:
    """An improvement is a new best trial, or one that joined the Pareto front of its time."""

    trials: int
    improvements: int


@dataclass(frozen=True)
class SourceWeight:
    name: str
    weight: float  # in the latest trial that used the sources
    mean_weight: float
    skipped: str
    ignored: list[str]


@dataclass(frozen=True, repr=False)
class Report(Printable):
    """Prints as text; ``to_dict`` gives the same as JSON types.

    Attributes:
        study_name: The study's name.
        states: Number of trials in each state.
        since: The first trial of the present objective; 0 unless it changed in mid-study.
        best: The best feasible trial, or the Pareto front.
        origins: Trials and improvements for each part that proposed any.
        skipped_vectors: Number of complete trials left out of the vector model, by reason.
        dominant_components: The largest shares of the best trial's loss, by flat index.
        groups: Each named group's share of that loss.
        status: "searching", "converged", "plateau" or "failing".
        optima: The distinct local optima, best first.
        sources: Each source's weight, and what was not used of it.
        advice: Why a part never engaged, and what to change.
    """

    study_name: str
    states: dict[str, int]
    since: int
    best: list[BestTrial]
    origins: dict[str, OriginCount]
    skipped_vectors: dict[str, int]
    dominant_components: dict[int, float]
    groups: dict[str, float]
    status: str
    optima: list[Optimum]
    sources: list[SourceWeight]
    advice: list[str]

    def to_dict(self) -> dict[str, Any]:
        return json_types(dataclasses.asdict(self))

    def __str__(self) -> str:
        states = ", ".join(f"{count} {state}" for state, count in self.states.items())
        sections = [[f"Study {show(self.study_name)}: {states or 'no trials'}"], self._best_lines()]
        sections.append([STATUSES[self.status]] if self.status in STATUSES else [])
        if self.origins:
            rows = [
                [origin, str(count.trials), str(count.improvements), MEANINGS.get(origin, "")]
                for origin, count in self.origins.items()
            ]
            sections.append(aligned(["origin", "trials", "improvements", ""], rows))
        if self.dominant_components:
            shares = (f"[{index}] {share:.0%}" for index, share in self.dominant_components.items())
            sections.append([f"Largest components of the remaining loss: {', '.join(shares)}"])
        if self.groups:
            shares = (f"{show(name)} {share:.0%}" for name, share in self.groups.items())
            sections.append([f"Groups of the remaining loss: {', '.join(shares)}"])
        if self.optima:
            rows = [[show(o.value), str(o.number), str(o.found)] for o in self.optima]
            sections.append(_shortened(aligned(["optimum", "trial", "times found"], rows)))
        if self.skipped_vectors:
            reasons = (f"{count} {reason}" for reason, count in self.skipped_vectors.items())
            sections.append([f"Skipped vectors: {', '.join(reasons)}"])
        sections += [self._source_lines(), [f"Note: {advice}" for advice in self.advice]]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)

    def _best_lines(self) -> list[str]:
        if not self.best:
            return []
        first = self.best[0]
        if len(first.values) == 1:
            params = [f"  {show(name)} = {show(value)}" for name, value in first.params.items()]
            title = f"Best value {show(first.values[0])}, at trial {first.number} ({first.origin})"
            return [title, *_shortened(params)]
        ranges = zip(*(trial.values for trial in self.best), strict=True)
        origins = Counter(trial.origin for trial in self.best).most_common()
        return [
            f"Pareto front of {len(self.best)} trials: {', '.join(f'{n} {o}' for o, n in origins)}",
            *(f"  objective {i}: {show(min(v))} to {show(max(v))}" for i, v in enumerate(ranges)),
        ]

    def _source_lines(self) -> list[str]:
        rows = []
        for source in sorted(self.sources, key=lambda source: -source.mean_weight):
            remark = f"ignored: {', '.join(source.ignored)}" if source.ignored else ""
            remark = f"skipped: {source.skipped}" if source.skipped else remark
            weights = f"{source.weight:.3f}", f"{source.mean_weight:.3f}"
            rows.append([show(source.name), *weights, show(remark)])
        return _shortened(aligned(["source", "last weight", "mean", ""], rows)) if rows else []


def _shortened(lines: list[str]) -> list[str]:
    hidden = len(lines) - MOST_LINES
    return lines if hidden <= 1 else [*lines[:MOST_LINES], f"  ... and {hidden} more"]


def _skipped_vectors(history: History) -> dict[str, int]:
    archive, skipped = history.archive, history.reader.skipped_vectors.copy()
    layouts = archive.layout[np.flatnonzero(archive.usable[: len(archive)])]
    recorded = layouts[layouts != NO_VECTOR]
    if len(recorded):
        skipped["missing"] = len(layouts) - len(recorded) - skipped.total()
        skipped["of another length or kind"] = len(recorded) - int(np.bincount(recorded).max())
    skipped["with a non-finite value"] = sum(
        r.trial.state == TrialState.COMPLETE and r.values is None for r in history.records
    )
    return dict(+skipped)


def _shares_of_loss(archive: Archive) -> tuple[dict[int, float], dict[str, float]]:
    """Of the largest entries by flat index, and of each named group."""
    near = Neighbourhood.of_best(archive) if archive.values.shape[1] == 1 else None
    terms = None if near is None or near.centre != archive.leader() else loss_terms(archive, near)
    if near is None or terms is None or not terms.any():
        return {}, {}
    vector, shares = archive.vectors[near.centre], terms / terms.sum()
    assert vector is not None
    positions, largest = vector.positions().tolist(), smallest(-shares, MOST_COMPONENTS).tolist()
    return (
        {positions[k]: float(shares[k]) for k in largest if shares[k]},
        {name: float(shares[group].sum()) for name, group in vector.group_slices().items()},
    )


def _optima(history: History, runs: Runs) -> list[Optimum]:
    found = [(history.regime.records[basin.row].trial, basin.found) for basin in runs.basins()]
    return [Optimum(trial.number, trial.values[0], dict(trial.params), n) for trial, n in found]


def report(study: Study, *, component_attr: str = COMPONENT_LOSSES) -> Report:
    """Summarise a study from its storage alone. Nothing is evaluated or written.

    Args:
        study: Any study.
        component_attr: The user attribute with the component losses, if you renamed it.
    """
    history = History.of(study, component_attr)
    front, joined = follow_front(history.archive)
    origins = [record.note.origin for record in history.records]
    present = history.regime.records
    trials = Counter(origins)
    improvements = Counter(present[row].note.origin for row in np.flatnonzero(joined))
    best = [present[row] for row in front.rows]
    sources, _, weights = source_weights(study, history)
    weights = weights if len(weights) else np.zeros((1, len(sources)))
    runs = Runs(history.archive)
    runs = runs.catch_up() if len(study.directions) == 1 else runs
    components, groups = _shares_of_loss(history.archive)
    return Report(
        study_name=study.study_name,
        states=dict(Counter(trial.state.name.lower() for trial in private.all_trials(study))),
        since=history.regime.edit.start,
        best=[
            BestTrial(r.trial.number, list(r.trial.values), dict(r.trial.params), r.note.origin)
            for r in best
        ],
        origins={
            o: OriginCount(trials[o], improvements[o]) for o in MEANINGS | trials if trials[o]
        },
        skipped_vectors=_skipped_vectors(history),
        dominant_components=components,
        groups=groups,
        status=status_of(runs),
        optima=_optima(history, runs),
        sources=[
            SourceWeight(source.name, float(w[-1]), float(w.mean()), source.skipped, source.ignored)
            for source, w in zip(sources, weights.T, strict=True)
        ],
        advice=list(diagnose(history)),
    )
