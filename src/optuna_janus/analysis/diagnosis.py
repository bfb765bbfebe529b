"""Why a part of a sampler never engaged, and what to change."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from optuna_janus.analysis.optima import Runs
from optuna_janus.data.note import Basis, Origin
from optuna_janus.study.history import History

LEAST_TRIALS = 4
FLAT_STEP = 0.01  # of a range
STATUSES = {
    "converged": "The search has converged. Further trials look for a better optimum elsewhere.",
    "plateau": "The search sits on a plateau: most parameters move without changing the best "
    "value. Check that they reach the model and that its output is not rounded or clipped, or "
    "narrow the ranges.",
    "failing": "Most of the later trials fail. Narrow the ranges, or record the limit that they "
    "break with trial.set_constraint.",
}
_MODEL_ORIGINS = (Origin.STEP, Origin.ELITE, Origin.CMIX, Origin.BAYES)


def status_of(runs: Runs) -> str:
    archive = runs.archive
    rows = np.array([r for r, note in enumerate(archive.notes) if note.origin != Origin.CHECK], int)
    if len(rows) >= LEAST_TRIALS and 2 * archive.failed[rows[len(rows) // 2 :]].mean() > 1:
        return "failing"
    rows, best = rows[archive.inside[rows]], archive.leader()
    if best is None or archive.values.shape[1] > 1:
        return "searching"
    tied = rows[archive.values[rows, 0] == archive.values[best, 0]]
    moved = (np.abs(archive.points[tied] - archive.points[best]) > FLAT_STEP).any(axis=0)
    if len(tied) >= LEAST_TRIALS and 2 * moved.sum() > len(moved):
        return "plateau"
    return "converged" if runs.has_converged() else "searching"


def describe_regime(history: History) -> Iterator[str]:
    if (edit := history.regime.edit).start:
        yield (
            f"The objective changed: {edit.cause}. The search and these results rest on the "
            f"trials from {edit.start} on; Optuna's study.best_trial still covers all."
        )


def diagnose(history: History) -> Iterator[str]:
    archive = history.archive
    origins = Counter(record.note.origin for record in history.records)
    yield from history.reader.warnings.values()
    yield from describe_regime(history)
    penalised = [r.trial for r in history.regime.records if history.reader.is_penalty(r)]
    if penalised:
        yield (
            f"{len(penalised)} trials returned a constant such as {penalised[0].values}, which "
            "was taken for a penalty, so they count as failed."
        )
    if not history.records:
        yield "No trial has finished yet."
    elif archive.n_failed == len(archive):
        yield "Every trial failed, was pruned or gave no finite value. Check the objective."
    elif set(origins) == {Origin.OTHER}:
        yield (
            "Another sampler proposed these trials, or they were enqueued or added. Pass sampler= "
            "to create_study, and to load_study too: Optuna does not store it."
        )
    elif origins[Origin.TPE] or origins[Origin.TRANSFER]:
        if not origins[Origin.TRANSFER]:
            yield "No source was usable, so the sampler learnt from this study alone."
    elif origins[Origin.NSGA] or origins[Origin.INFILL] or archive.values.shape[1] > 1:
        if origins[Origin.NSGA] and not origins[Origin.INFILL] and not origins[Origin.BAYES]:
            yield (
                "No infill trial was proposed. Run more trials than cmix_start_trial (by default "
                f"{archive.cube.dimension + 2}), with cmix_prob above 0 and a numeric parameter."
            )
    elif origins[Origin.OPENING] and set(origins) <= {Origin.OPENING, Origin.STARTUP, Origin.OTHER}:
        yield "The study has not left its opening. Run more trials than n_startup_trials."
    else:
        yield from _of_janus(history, origins)
    if archive.n_usable and (archive.violation[archive.usable] > 0).all():
        yield "No trial is feasible; the one shown violates the constraints least."


def _of_janus(history: History, origins: Counter[str]) -> Iterator[str]:
    dimension = len(history.space.cube.numeric)
    models = Counter(record.note.basis for record in history.records if record.note.basis)
    if not dimension:
        yield "No parameter is numeric, so residuals cannot help: only the values were modelled."
        return
    if not any(origins[origin] for origin in _MODEL_ORIGINS):
        yield (
            f"No step was taken: the budget is below the warm-up, which is about {dimension + 2} "
            f"complete trials for {dimension} parameters. Run more, or lower n_startup_trials or "
            "fuse_start if you raised them."
        )
    if not any(record.vector for record in history.records):
        yield (
            "No usable residuals or component losses arrived, so only the values were modelled. "
            "Call set_residuals or set_component_losses in the objective."
        )
    elif 2 * models[Basis.VALUES] > models.total():
        yield (
            "The vectors mostly failed to explain the objective, or were missing, so the values "
            "were modelled instead. Record the terms that the objective is computed from."
        )
