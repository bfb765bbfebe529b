"""Local quadratic regression of many outputs through one shared kernel matrix.

Each output's change from a centre trial is modelled, at the offset v, as

    y(v) - y(0) = g·v + vᵀHv + e(v),

with Gaussian priors on g and H, and an error e whose deviation is a constant (noise) plus a
multiple of |v|³ (what a quadratic leaves out). Far trials therefore count less, and the fit
exists for any number of trials. Each row is divided by |v|, which keeps the kernel matrix well
scaled when the distances span many orders of magnitude.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths, scaled
from optuna_janus.models.stretch import Stretch

TOP_LEVELS = (9, 20, 6)  # of the ladders of ``Smoothing``
BEND_RUNG, ROUGHNESS_RUNG, NOISE_RUNG, UNIT_LEVEL = 16.0, 4.0, 30.0, 5  # factors per level
SLIGHT_NOISE, CLEAR_NOISE = 2, 4  # levels below which the likelihood is flat, and beyond that
EVIDENCE_FOR_NOISE = 2.0  # twice the log likelihood: unknown curvature easily passes for noise
OUTLIER_STEEPNESS = 10.0  # times the upper quartile
ENERGY_FLOOR = 0.01  # of the outputs' mean energy, or a constant output would decide
SCALE_RATE, SCALE_STEP = 0.5, 1.5  # of the fixed-point step in a log scale, and its limit
SCALE_INERTIA = 0.7  # evidence, in trials, for leaving a scale as it is
ROWS_PER_SKIPPED_TUNING = 50  # comparing smoothings costs seven fits, so large windows skip some


class Curvature(NamedTuple):
    """Prior variances of the parts of H, and the directions to which the full part is confined."""

    full: float = 0.0
    diagonal: float = 0.0
    isotropic: float = 0.0
    subspace: Array | None = None


RESIDUAL_CURVATURE = Curvature(full=1.0, diagonal=4.0)
VALUE_CURVATURE = Curvature(full=1.0, diagonal=3.0, isotropic=3.0)


class Smoothing(NamedTuple):
    """Levels, on logarithmic ladders, of the curvature, the cubic error and the noise.

    They climb the marginal likelihood by a level per fit, and travel in the trials' notes.
    """

    bend: int = 3
    roughness: int = 3
    noise: int = 0

    @classmethod
    def from_levels(cls, levels: tuple[int, ...]) -> "Smoothing | None":
        """From a note, which need not have any."""
        return cls(*map(min, levels, TOP_LEVELS)) if len(levels) == len(TOP_LEVELS) else None

    @property
    def is_noisy(self) -> bool:
        return self.noise >= SLIGHT_NOISE

    def and_neighbours(self, tick: int = 0, n_rows: int = 0) -> list["Smoothing"]:
        """Itself first; then, on some ticks of a counter, the settings a level away."""
        if tick % (1 + n_rows // ROWS_PER_SKIPPED_TUNING):
            return [self]
        bend, roughness, noise = self
        levels = [(bend, roughness, noise)]
        for change in (-1, 1):
            levels += [(bend + change, roughness, noise), (bend, roughness + change, noise)]
            levels += [(bend, roughness, noise + change)]
        if noise < SLIGHT_NOISE:  # the likelihood is flat over slight noise, so leap across
            levels.append((bend, roughness, CLEAR_NOISE))
        top_bend, top_roughness, top_noise = TOP_LEVELS
        return [
            Smoothing(b, r, n)
            for b, r, n in levels
            if 0 <= b <= top_bend and 0 <= r <= top_roughness and 0 <= n <= top_noise
        ]


def log_energy(energies: Array) -> float:
    """The mean logarithm of the outputs' whitened sums of squares."""
    floor = ENERGY_FLOOR * energies.sum() / len(energies) + TINY
    return float(np.log(energies + floor).sum()) / len(energies)


class Design:
    """The kernel of a set of offsets, shape (n, d), none of which is zero.

    ``reach`` is the distance of the nearest trials that suffice for a slope. Trials where the
    outputs' ``changes`` exploded count for little.
    """

    def __init__(
        self,
        offsets: Array,
        curvature: Curvature,
        ridge: float = 0.0,
        changes: Array | None = None,
        stretch: Stretch | None = None,
    ) -> None:
        self.curvature, self._ridge, self._offsets = curvature, ridge, offsets
        self.stretch = stretch or Stretch(np.ones(offsets.shape[1]))
        offsets = self.stretch(offsets)
        self.distances = lengths(offsets)
        self.directions = offsets / self.distances[:, None]
        self.reach = float(np.sort(self.distances)[min(len(offsets) // 2, offsets.shape[1])])
        self.relative = self.distances / self.reach
        self._cosines = self.directions @ self.directions.T
        self.bent, cosines = self.directions, self._cosines
        if curvature.subspace is not None:
            self.bent = self.directions @ curvature.subspace @ curvature.subspace.T
            cosines = self.bent @ self.bent.T
        self.squares = self.directions * self.directions
        self._second_order = curvature.full * cosines * cosines + curvature.isotropic
        self._second_order += curvature.diagonal * (self.squares @ self.squares.T)
        self._second_order *= self.relative[:, None] * self.relative
        self._fourth_powers = self.relative**4
        self.inflation = 1.0 if changes is None else self._distrust(changes)

    def rescaled(self, stretch: Stretch, changes: Array) -> "Design":
        return Design(self._offsets, self.curvature, self._ridge, changes, stretch)

    def better_scales(self, smoothing: Smoothing, factor: Cholesky, changes: Array) -> Stretch:
        """One step of MacKay's fixed-point iteration for the most probable scales."""
        bend, cubic, _ = self.variances(smoothing)
        root = factor.inverse_root()
        whitened = root @ self.slopes(changes)
        energies = np.einsum("ij,ij->j", whitened, whitened)
        energies += ENERGY_FLOOR * energies.mean() + TINY
        duals = root.T @ (whitened * np.sqrt(len(changes) / len(energies) / energies))
        bent, prior = self.directions * self.relative[:, None], self.curvature
        squares = self.squares * self.relative[:, None]

        def by_axis(matrix: Array) -> Array:
            matrix.flat[:: len(matrix) + 1] *= self.inflation
            second = prior.full * (bent * ((matrix * self._cosines) @ bent)).sum(axis=0)
            second += prior.diagonal * (squares * (matrix @ squares)).sum(axis=0)
            second += prior.isotropic * (matrix @ self.relative) @ squares
            third = (matrix.diagonal() * self._fourth_powers) @ self.squares
            first = (self.directions * (matrix @ self.directions)).sum(axis=0)
            return np.maximum(first + 2 * bend * second + 3 * cubic * third, 0)

        logs = np.log(self.stretch.scales)  # their prior is a standard normal
        seen = by_axis(duals @ duals.T) + np.maximum(-logs, 0) + SCALE_INERTIA
        expected = by_axis(root.T @ root) + np.maximum(logs, 0) + SCALE_INERTIA
        logs += SCALE_RATE * np.clip(np.log(seen / expected), -SCALE_STEP, SCALE_STEP)
        return Stretch(np.exp(logs - logs.mean()))

    def variances(self, smoothing: Smoothing) -> tuple[float, float, float]:
        """Of the curvature, the cubic error and the noise, at ``reach``; the slope's is 1."""
        bend = BEND_RUNG ** (smoothing.bend - UNIT_LEVEL)
        cubic = bend * (self.reach * ROUGHNESS_RUNG ** (smoothing.roughness - UNIT_LEVEL)) ** 2
        noise = NOISE_RUNG ** (smoothing.noise - UNIT_LEVEL) if smoothing.noise else 0.0
        return bend, cubic, noise

    def kernel(self, smoothing: Smoothing) -> Array:
        bend, cubic, noise = self.variances(smoothing)
        kernel = bend * self._second_order
        kernel += self._cosines
        diagonal = kernel.reshape(-1)[:: len(kernel) + 1]
        if noise:  # every change shares the noise of the centre, and has its own
            share = math.sqrt(noise) / self.relative
            kernel += share[:, None] * share
            diagonal += share * share
        diagonal += cubic * self._fourth_powers + (self._ridge + 1e-14)
        diagonal *= self.inflation
        return kernel

    def slopes(self, changes: Array) -> Array:
        return changes / self.distances[:, None]

    def _distrust(self, changes: Array) -> Array | float:
        steepness = lengths(changes) / self.distances
        limit = OUTLIER_STEEPNESS * np.sort(steepness)[(len(steepness) - 1) * 3 // 4]
        if not 0 < limit < steepness.max():
            return 1.0
        return 1 + np.maximum(scaled(steepness, limit) - 1, 0) ** 4

    def misfit(self, factor: Cholesky, changes: Array) -> float:
        """Twice the negative log likelihood per output, each with its own best amplitude."""
        whitened = factor.whiten(self.slopes(changes))
        energies = np.einsum("ij,ij->j", whitened, whitened)
        return len(changes) * log_energy(energies) + factor.log_determinant()

    def left_out_errors(self, factor: Cholesky, changes: Array) -> Array:
        """Each trial's outputs minus their prediction from the other trials."""
        weights = factor.solve(self.slopes(changes))
        return weights * (self.distances / lengths(factor.inverse_root().T) ** 2)[:, None]

    def choose(
        self, options: Sequence[Smoothing], changes: Array, first: Cholesky | None = None
    ) -> tuple[Smoothing, Cholesky]:
        """The most likely smoothing and its factor. ``first`` is the first option's, if known."""
        chosen, factor = options[0], first or Cholesky(self.kernel(options[0]))
        if len(options) == 1:
            return chosen, factor
        least = self.misfit(factor, changes) + EVIDENCE_FOR_NOISE * (chosen.noise > 0)
        for option in options[1:]:
            rival = Cholesky(self.kernel(option))
            misfit = self.misfit(rival, changes) + EVIDENCE_FOR_NOISE * (option.noise > 0)
            if misfit < least:
                chosen, factor, least = option, rival, misfit
        return chosen, factor

    def most_likely(self, smoothing: Smoothing, changes: Array) -> tuple[Smoothing, Cholesky]:
        """Climbs from ``smoothing`` for as long as the likelihood rises."""
        chosen, factor = self.choose(smoothing.and_neighbours(), changes)
        return (chosen, factor) if chosen == smoothing else self.most_likely(chosen, changes)


class Quadratic:
    """A fitted model: ``centre`` has its outputs at offset 0, ``slopes`` its Jacobian there."""

    def __init__(
        self, design: Design, outputs: Array, smoothing: Smoothing, factor: Cholesky
    ) -> None:
        """``outputs`` has the centre's row first. Under noise, that row is smoothed too."""
        self._design, self.smoothing, self._factor = design, smoothing, factor
        self._weights = weights = factor.solve(design.slopes(outputs[1:] - outputs[0]))
        bend, _, noise = design.variances(smoothing)
        self.recorded: Array = outputs[0]
        self.centre: Array = outputs[0] + (noise * design.reach / design.relative) @ weights
        self.stretch = design.stretch
        self.slopes: Array = self.stretch.pull_back(weights.T @ design.directions)
        bends = weights * (bend / design.reach * design.relative)[:, None]
        prior = design.curvature
        self._full = prior.full * bends
        self._diagonal = bends.T @ (prior.diagonal * design.squares + prior.isotropic)

    def __call__(self, offsets: Array) -> Array:
        along = (stretched := self.stretch(offsets)) @ self._design.bent.T
        curved = (along * along) @ self._full + (stretched * stretched) @ self._diagonal.T
        return self.centre + offsets @ self.slopes.T + curved

    def jacobian(self, offset: Array) -> Array:
        """Shape (outputs, d)."""
        if not offset.any():
            return self.slopes
        bent, offset = self._design.bent, self.stretch(offset)
        curved = (self._full.T * (bent @ offset)) @ bent + self._diagonal * offset
        return self.slopes + 2 * self.stretch.pull_back(curved)

    def _stretched_hessian(self, output: int) -> Array:
        bent = self._design.bent
        return 2 * ((bent.T * self._full[:, output]) @ bent + np.diag(self._diagonal[output]))

    def hessian(self, output: int) -> Array:
        return self.stretch.pull_back(self.stretch.pull_back(self._stretched_hessian(output)).T)

    def rounder_stretch(self) -> Stretch:
        """For the next fit of the first output."""
        slope = self._weights[:, 0] @ self._design.directions
        return self.stretch.rounder(slope, self._stretched_hessian(0), self._design.reach)

    def hessian_diagonals(self) -> Array:
        """Along the stretched axes; shape (outputs, d)."""
        return 2 * (self._full.T @ self._design.bent**2 + self._diagonal)

    def amplitudes(self) -> Array:
        """Each output's most likely scale: the prior deviation of its slope."""
        return lengths(self._weights.T @ self._factor.lower) / math.sqrt(len(self._weights))

    def slope_covariance(self) -> Array:
        """Of each output's slope, in units of its squared amplitude."""
        explained = self._factor.whiten(self._design.directions)
        left = np.eye(explained.shape[1]) - explained.T @ explained
        return self.stretch.pull_back(self.stretch.pull_back(left).T)

    def _posterior(self, offset: Array) -> tuple[float, Array]:
        """Of a new trial with unit amplitude: its variance, and its covariance with the slope."""
        design, prior = self._design, self._design.curvature
        bend, cubic, noise = design.variances(self.smoothing)
        u = self.stretch(offset) / design.reach
        size = u @ u
        second = prior.full * (design.bent @ u) ** 2 + prior.isotropic * size
        second += prior.diagonal * design.squares @ (u * u)
        shared = design.directions @ u + bend * design.relative * second + noise / design.relative
        explained = self._factor.whiten(shared)
        own = (prior.full + prior.isotropic) * size**2 + prior.diagonal * (u**4).sum()
        unexplained = size + bend * own + noise - explained @ explained
        covariance = u - explained @ self._factor.whiten(design.directions)
        variance = float(max(unexplained, 0) + cubic * size**3 + noise)
        return variance, self.stretch.pull_back(covariance)

    def deviations(self, offset: Array) -> Array:
        """Standard deviation of each output in a new trial at one offset."""
        return self._design.reach * math.sqrt(self._posterior(offset)[0]) * self.amplitudes()

    def slope_gain(self, offset: Array, direction: Array) -> float:
        """How much of the slope's variance along ``direction`` a trial at ``offset`` removes."""
        variance, covariance = self._posterior(offset)
        return float(covariance @ direction) ** 2 / (variance + TINY)
