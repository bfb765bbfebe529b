"""CMIX: exploration along the directions in which the model says the objective is flat."""

import math

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, reflect, squared_distances
from optuna_janus.models.local import LocalModel
from optuna_janus.models.metric import Metric
from optuna_janus.search.cma.pycma import Cma
from optuna_janus.search.options import CmixOptions

MEMORY = 0.9  # per CMIX member
MOST_OBJECTIVES = 30  # that moocore can sort by
LEAST_OF_CEILING = 0.1  # so that a losing streak can end
ARCHIVE_CENTRES = 8  # each costs a pass over the window


def spread_out_leaders(archive: Archive, model: LocalModel) -> Array:
    """Trials that no other beats in every component, chosen far from each other, best first."""
    import moocore

    window = model.window
    rows = window.all_rows
    offsets = np.vstack([np.zeros(len(window.axes)), window.offsets])
    if window.has_vectors:
        sizes = np.abs(archive.entries(rows))
        groups = np.array_split(sizes, min(sizes.shape[1], MOST_OBJECTIVES), axis=1)
        leading = moocore.is_nondominated(
            np.column_stack([g.sum(axis=1) for g in groups] * 2)[:, :MOST_OBJECTIVES]
        )
    else:
        leading = archive.values[rows, 0] <= np.quantile(archive.values[rows, 0], 0.25)
    rows, offsets = rows[leading], offsets[leading]
    chosen = [int(archive.values[rows, 0].argmin())]
    while len(chosen) < min(ARCHIVE_CENTRES, len(rows)):
        chosen.append(int(squared_distances(offsets, offsets[chosen]).min(axis=1).argmax()))
    points = archive.points[rows[chosen]]
    return np.where(np.isnan(points), window.origin, points)[:, window.axes]


class Cmix:
    """The metric lives in the whitened coordinates of CMA-ES, where C is the identity."""

    def __init__(self, options: CmixOptions) -> None:
        self.options = options
        self.active = options.mode == "reshape" or options.share > 0
        self._metric: Metric | None = None
        self._model: LocalModel | None = None
        self._weight = self._trust = 0.0
        self._success = 0.5

    def refresh(self, model: LocalModel, cma: Cma, trust: float) -> None:
        """``trust``, from 0 to 1, is how well the models have predicted the members."""
        options, window = self.options, model.window
        self._model, self._metric, self._trust = model, None, trust
        rank = min(model.n_components or len(window.axes), len(window.rows))
        automatic = options.weight_base * rank / len(window.axes)
        automatic = min(max(automatic, options.weight_min), options.weight_max)
        self._weight = automatic if options.weight is None else options.weight
        if weight := self._weight * {"reshape": 1.0, "auto": trust}.get(options.mode, 0.0):
            cma.reshape(len(cma.mean) * self._fitted_metric().covariance(), weight)

    def _fitted_metric(self) -> Metric:
        assert self._model is not None
        if self._metric is None:
            self._metric = Metric.from_factor(self._model.curvature_factor(), self.options.damping)
        return self._metric

    def draw(
        self, cma: Cma, archive: Archive, elite: Array | None, rng: np.random.Generator
    ) -> Array:
        """This generation's CMIX members."""
        options, d = self.options, len(cma.mean)
        share = 0.0 if options.mode == "reshape" or self._model is None else options.share
        if options.mode in ("auto", "portfolio"):
            # All of it if half of them rank in the better half; none if a quarter do.
            share *= min(max(4 * self._success - 1, LEAST_OF_CEILING), 1)
        if options.mode == "auto":  # a poor model's draws only take the place of the host's own
            share *= self._trust
        count = min(int(share * cma.popsize + rng.random()), cma.popsize - 1)
        if not count:
            return np.empty((0, d))
        weight = {"metric": 1.0, "host": 0.0, "blend": self._weight}[options.covariance]
        shaped, plain = rng.standard_normal((2, count, d))
        steps = (
            math.sqrt(weight * d) * self._fitted_metric().shape(shaped)
            + math.sqrt(1 - weight) * plain
        )
        return reflect(self._centres(cma, archive, elite, count, rng) + steps @ cma.root)

    def _centres(
        self, cma: Cma, archive: Archive, elite: Array | None, count: int, rng: np.random.Generator
    ) -> Array:
        assert self._model is not None
        centre, window = self.options.centre, self._model.window
        if centre == "mean":
            return cma.mean
        if centre == "archive":
            leaders = spread_out_leaders(archive, self._model)
            return leaders[(rng.integers(len(leaders)) + np.arange(count)) % len(leaders)]
        return elite if centre == "elite" and elite is not None else window.origin[window.axes]

    def reward(self, selected: list[bool]) -> None:
        """``selected`` says, for each CMIX member, whether it ranked in the better half."""
        for success in selected:
            self._success = MEMORY * self._success + (1 - MEMORY) * success
