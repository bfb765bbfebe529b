"""Matplotlib figures of a study. Each draws on ``ax``, or a new figure, and returns the axes."""

import numpy as np
from optuna import Study
from optuna.study import StudyDirection

from optuna_janus.analysis.progress import follow_front, source_weights
from optuna_janus.analysis.sensitivity import sensitivity
from optuna_janus.analysis.text import show
from optuna_janus.data.arrays import TINY, Array, lengths, smallest
from optuna_janus.data.note import Origin
from optuna_janus.models.jacobian import Neighbourhood
from optuna_janus.study.history import History

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("optuna_janus.plots needs Matplotlib: pip install matplotlib") from error

__all__ = [
    "plot_convergence",
    "plot_front",
    "plot_residuals",
    "plot_sensitivity",
    "plot_source_weights",
]

WIDE_RANGE = 30  # a ratio of values that calls for a logarithmic axis
MOST_SOURCES = 9
MOST_CELLS, MOST_SPARSE_CELLS = 40, 400
COLOURS = {
    Origin.OTHER: "tab:gray", Origin.X0: "black", Origin.STARTUP: "tab:brown",
    Origin.RESTART: "tab:pink", Origin.PROBE: "tab:cyan", Origin.STEP: "tab:red",
    Origin.NEIGHBOUR: "tab:olive", Origin.CMA: "tab:blue", Origin.CMIX: "tab:green",
    Origin.ELITE: "tab:orange", Origin.NSGA: "tab:blue", Origin.INFILL: "tab:red",
    Origin.JUMP: "tab:green", Origin.CHECK: "tab:purple", Origin.MEASURE: "gold",
    Origin.OPENING: "tab:orange", Origin.TRANSFER: "tab:red", Origin.TPE: "tab:blue",
    Origin.BAYES: "navy",
}  # fmt: skip


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained", figsize=(7.5, 4.5))[1] if ax is None else ax


def _literal(name: str) -> str:
    """Keep Matplotlib from reading a user's name as mathematics."""
    return show(name).replace("$", r"\$")


def _finished(study: Study) -> tuple[History, Array, Array]:
    """The history, its rows that have values, and those values in the user's directions."""
    history = History.of(study)
    rows = np.flatnonzero(history.archive.complete[: len(history.archive)])
    if not len(rows):
        raise ValueError("The study has no complete trial with finite values.")
    signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in study.directions]
    return history, rows, history.archive.values[rows] * signs


def _scatter_by_origin(ax: Axes, history: History, rows: Array, x: Array, y: Array) -> None:
    origins = np.array([history.archive.notes[row].origin for row in rows])
    for origin, colour in (dict.fromkeys(origins, "tab:gray") | COLOURS).items():
        if (own := origins == origin).any():
            ax.scatter(x[own], y[own], s=14, color=colour, label=f"{origin} ({own.sum()})")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_convergence(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each complete trial's value, coloured by origin, and the best feasible value so far."""
    if len(study.directions) != 1:
        raise ValueError("plot_convergence needs one objective; use plot_front for several.")
    history, rows, values = _finished(study)
    archive, ax = history.archive, _axes(ax)
    numbers, values = archive.numbers[rows], values[:, 0]
    records = follow_front(archive)[1][rows] & (archive.violation[rows] == 0)
    least = archive.values[rows, 0].min()
    gaps = archive.values[rows, 0] - least
    # A likelihood, or a score that is maximised, has no zero to take logarithms from.
    shows_gaps = least < 0 and gaps.max() > WIDE_RANGE * np.median(gaps) > 0
    values, ylabel = (gaps, "distance from the best value") if shows_gaps else (values, "value")
    if records.any():
        steps = (
            np.append(numbers[records], numbers[-1]),
            np.append(values[records], values[records][-1]),
        )
        ax.step(*steps, where="post", color="black", linewidth=1, label="best so far")
    _scatter_by_origin(ax, history, rows, numbers, values)
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.max() > WIDE_RANGE * positive.min():
        linear_below = np.quantile(positive, 1 / 10) if shows_gaps else positive.min()
        ax.set_yscale("symlog", linthresh=linear_below)  # logarithmic, but shows a zero
        ax.set_ylim(bottom=values.min() / 1.5)
    ax.set(xlabel="trial", ylabel=ylabel, title="Convergence by origin")
    return ax


def plot_front(
    study: Study, *, objectives: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """The Pareto front in two of the objectives, coloured by origin, over the other trials."""
    if len(study.directions) == 1:
        raise ValueError("plot_front needs several objectives; use plot_convergence for one.")
    if len(objectives) != 2 or not all(0 <= i < len(study.directions) for i in objectives):
        raise ValueError(
            f"objectives must be two indices below {len(study.directions)}, got {objectives!r}."
        )
    history, rows, values = _finished(study)
    on_front, ax = np.isin(rows, follow_front(history.archive)[0].rows), _axes(ax)
    x, y = values[:, list(objectives)].T
    _scatter_by_origin(ax, history, rows[on_front], x[on_front], y[on_front])
    ax.margins(0.15)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # frame the front, not the worst trials
    ax.scatter(x[~on_front], y[~on_front], s=6, color="lightgray", zorder=0)
    names = study.metric_names or [f"objective {i}" for i in range(len(study.directions))]
    xlabel, ylabel = (_literal(names[i]) for i in objectives)
    ax.set(xlabel=xlabel, ylabel=ylabel, title="Pareto front by origin")
    return ax


def plot_source_weights(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each source's weight in each trial; the rest is the study's own."""
    sources, numbers, weights = source_weights(study, History.of(study))
    if not weights.size:
        raise ValueError("No trial of this study was proposed from source studies.")
    leading = [k for k in smallest(-weights.sum(axis=0), MOST_SOURCES) if weights[:, k].any()]
    layers, labels = list(weights[:, leading].T), [_literal(sources[k].name) for k in leading]
    if (others := np.delete(weights, leading, axis=1).sum(axis=1)).any():
        layers, labels = [*layers, others], [*labels, "other sources"]
    colours = [f"C{index}" for index in range(len(layers))]
    own, ax = np.maximum(1 - weights.sum(axis=1), 0), _axes(ax)
    areas = ax.stackplot(numbers, *layers, own, colors=[*colours, "gainsboro"], step="post")
    ax.legend(
        areas, [*labels, "this study"], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    ax.margins(0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="trial", ylabel="weight", title="Source weights")
    return ax


def plot_sensitivity(study: Study, *, ax: Axes | None = None) -> Axes:
    """Which parameters move which components at the best trial; the 40 strongest of each.

    Of a sparse Jacobian it shows 400, and grey where the search has found no dependence.
    """
    history = History.of(study)
    if len(study.directions) != 1 or (found := sensitivity(history.archive)) is None:
        raise ValueError(
            "plot_sensitivity needs one objective, a continuous parameter, and at least three "
            "more trials with residuals or component losses than there are parameters."
        )
    names, sizes = np.array(history.space.names, object)[found.axes], np.nan_to_num(found.slopes)
    most = MOST_SPARSE_CELLS if np.isnan(found.slopes).any() else MOST_CELLS
    components = np.sort(smallest(-lengths(sizes), most))
    suggested = list(dict.fromkeys(name for r in history.regime.records for name in r.trial.params))
    parameters = sorted(smallest(-lengths(sizes.T), most), key=lambda k: suggested.index(names[k]))
    limit, ax = np.abs(sizes).max() + TINY, _axes(ax)
    image = ax.imshow(
        found.slopes[np.ix_(components, parameters)].T, aspect="auto", interpolation="nearest",
        cmap=plt.get_cmap("RdBu_r").with_extremes(bad="darkgray"), vmin=-limit, vmax=limit,
    )  # fmt: skip
    x, y = (np.arange(0, n, 1 + (n - 1) // MOST_CELLS) for n in (len(components), len(parameters)))
    ax.set_xticks(x, map(str, components[x]), fontsize=7, rotation=90)
    ax.set_yticks(y, map(_literal, names[parameters][y]), fontsize=9 if len(y) < 20 else 6)
    ax.figure.colorbar(image, ax=ax, label="slope per whole range of the parameter")
    ax.set(
        xlabel="component" + _of(len(components), len(sizes)),
        ylabel=_of(len(parameters), len(names)).strip(),
        title="Sensitivity at the best trial",
    )
    return ax


def _of(shown: int, total: int) -> str:
    return f" (the {shown} strongest of {total:,})" if shown < total else ""


def plot_residuals(study: Study, *, ax: Axes | None = None) -> Axes:
    """The best trial's residuals by group; divided by their sigma, if that was declared."""
    archive = History.of(study).archive
    near = Neighbourhood.of_best(archive) if len(study.directions) == 1 else None
    if near is None or (vector := archive.vectors[near.centre]) is None or not vector.signed:
        raise ValueError("plot_residuals needs one objective, and a trial with residuals.")
    declared, ax = vector.declared, _axes(ax)
    sigmas = np.repeat(declared.sigmas, declared.counts) if declared else 1.0
    residuals, positions = vector.entries / sigmas, vector.positions()
    groups = vector.group_slices()
    lines = [
        ax.plot(positions[group], residuals[group], ".-", linewidth=0.5, markersize=4)[0]
        for group in groups.values() or [slice(None)]
    ]
    if groups:
        names = [_literal(name) for name in groups][:MOST_CELLS]
        ax.legend(
            lines[: len(names)], names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    ax.axhline(0, color="black", linewidth=0.8)
    ylabel = "residual / sigma" if declared and declared.has_sigma else "residual"
    ax.set(xlabel="observation", ylabel=ylabel, title="Residuals at the best trial")
    return ax
