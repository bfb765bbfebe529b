"""A descent's local models. Each starts from the signs and the stretch of the one before."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Basis
from optuna_janus.models.local import NO_SIGNS, FitOptions, LocalModel, Prior, fit_local
from optuna_janus.models.neighbours import Window, automatic_size, window_around
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.signs import Signs
from optuna_janus.models.stretch import Stretch
from optuna_janus.models.trend import VectorSource

Fit = tuple[LocalModel, Signs]
MOST_SHAPED = 100  # parameters: no window has the trials for more cross terms
SPARSE_COST = 4  # of comparing smoothings, against a dense fit of as many trials


@dataclass(frozen=True)
class Plan:
    """All that a fit depends on besides the archive and the fit before it.

    It uses the rows from ``since`` up to ``count``. A sparse one has ``masks`` and a ``size``.
    """

    since: int
    count: int
    centre: int
    radius: float
    smoothing: Smoothing
    basis: Basis
    is_noisy: bool
    masks: Array | None = None
    size: int = 0


class Fits:
    """Only the fits that led to a trial are handed on, so that replaying the trials repeats them.

    Their plans queue up, and are fitted when a model is needed.
    """

    def __init__(
        self, archive: Archive, options: FitOptions, sources: Sequence[VectorSource]
    ) -> None:
        self._archive, self._options, self.sources = archive, options, sources
        self._signs, self._scales = NO_SIGNS, np.ones(archive.cube.dimension)
        for source in sources[:1]:
            shared = source.axes >= 0
            self._scales[source.axes[shared]] = source.regression.stretch.scales[shared]
        self._shaped: tuple[bytes, Stretch | None] = (b"", None)  # for bare values, by the axes
        self._queue: deque[Plan] = deque()
        self._latest: tuple[int, Fit | None] = (-1, None)  # by the plan's count

    def hand_on(self, plan: Plan) -> None:
        self._queue.append(plan)

    def stretch(self, axes: Array) -> Stretch:
        self._catch_up()
        return self._stretch(axes)

    def _stretch(self, axes: Array) -> Stretch:
        key, shaped = self._shaped
        return shaped if shaped and key == axes.tobytes() else Stretch(self._scales[axes])

    def window(self, plan: Plan) -> Window:
        self._catch_up()
        return self._window(plan)

    def model(self, plan: Plan) -> LocalModel | None:
        self._catch_up()
        return None if (fit := self._fit(plan)) is None else fit[0]

    def _catch_up(self) -> None:
        while self._queue:
            if (fit := self._fit(self._queue.popleft())) is not None:
                model, self._signs = fit
                self._learn_stretch(model)

    def _learn_stretch(self, model: LocalModel) -> None:
        """A fit finds the scales itself. A value's valleys are oblique, so it needs a shape too."""
        axes, regression = model.window.axes, model.regression
        if model.n_components or model.constrained or len(axes) > MOST_SHAPED:
            self._scales[axes], self._shaped = regression.stretch.scales, (b"", None)
        elif len(model.window.rows) > len(axes):
            self._shaped = axes.tobytes(), regression.rounder_stretch()

    def _window(self, plan: Plan) -> Window:
        archive = self._archive
        axes = archive.numeric_axes(archive.points[plan.centre])
        size = automatic_size(len(axes), not plan.basis.needs_curvature, plan.smoothing.is_noisy)
        size, stretch = self._options.window or plan.size or size, self._stretch(axes)
        return window_around(
            archive, plan.count, plan.centre, size, plan.radius, stretch=stretch, since=plan.since
        )

    def _fit(self, plan: Plan) -> Fit | None:
        if self._latest[0] != plan.count:
            self._latest = plan.count, self._new_fit(plan)
        return self._latest[1]

    def _new_fit(self, plan: Plan) -> Fit | None:
        window = self._window(plan)
        if not len(window.rows) and not (self.sources and self._archive.is_signed(plan.centre)):
            return None
        masks = plan.masks if window.has_vectors else None
        cost = len(window.rows) * (1 if masks is None else SPARSE_COST)
        smoothings = plan.smoothing.and_neighbours(plan.count, cost)
        few = not window.has_vectors or plan.basis == Basis.VALUES or masks is not None
        if few and not plan.is_noisy:
            # With few outputs per kernel, curvature passes for noise, so a repeat must show it.
            smoothings = list(dict.fromkeys(own._replace(noise=0) for own in smoothings))
        prior = Prior(smoothings, self._signs, self._stretch(window.axes), self.sources, masks)
        return fit_local(self._archive, window, self._options, prior)
