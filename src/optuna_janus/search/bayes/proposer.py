"""Candidates from the promising trials of the study and its sources, by expected improvement."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.arrays import Array, last_milestone
from optuna_janus.data.note import Origin
from optuna_janus.search.bayes.acquisition import Acquisition
from optuna_janus.search.bayes.evidence import Evidence, Gatherer, n_promising
from optuna_janus.search.proposer import Candidate, Context, Proposer

SOURCE_PULL = 1.2
CATEGORY_CHANGE = 0.3


class Bayes(Proposer):
    origins = (Origin.TRANSFER, Origin.TPE)

    def __init__(self, gatherer: Gatherer, n_candidates: int) -> None:
        super().__init__(gatherer.archive)
        self._gatherer, self._n_candidates = gatherer, n_candidates
        self._settings: tuple[int, list[Array]] = (0, [])

    def propose(self, context: Context) -> Iterator[Candidate]:
        if self.archive.n_usable < 2:
            return
        evidence = self._gatherer.evidence(self.archive.n_usable)
        note = evidence.note(Origin.TPE if self._gatherer.prior is None else Origin.TRANSFER)
        yield from (Candidate(point, note) for point in self._untried_choices(evidence, context))
        yield from (Candidate(point, note) for point in self._ranked(evidence, context))

    def _untried_choices(self, evidence: Evidence, context: Context) -> Iterator[Array]:
        """On every other trial, the best one with a category that no task has seen."""
        archive, prior, best = self.archive, self._gatherer.prior, evidence.points[0]
        if prior is None or not len(archive) % 2:
            return
        tasks = [archive.points[: len(archive)], context.pending.points]
        tasks += [model.points for model in prior.models]
        for axis in np.flatnonzero(archive.cube.categorical & ~np.isnan(best)).tolist():
            seen = np.concatenate([points[:, axis] for points in tasks])
            for coordinate in np.setdiff1d(archive.cube.axis_values(axis), seen):
                yield np.where(np.arange(len(best)) == axis, coordinate, best)

    def _current_settings(self, evidence: Evidence) -> list[Array]:
        """Refitted whenever the trials have grown by a quarter to a half."""
        n = last_milestone(self.archive.n_usable, digits=2)
        if self._settings[0] != n:
            then = evidence if n == self.archive.n_usable else self._gatherer.evidence(n)
            self._settings = n, then.fit_settings(self._gatherer.embed)
        return self._settings[1]

    def _near_promising(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Array:
        cube, promising = self.archive.cube, evidence.points[: n_promising(evidence.values)]
        k = len(promising)
        single = evidence.values.shape[1] == 1
        weights = np.log((k + 0.5) / np.arange(1, k + 1)) if single else np.ones(k)
        weights /= weights.sum()
        known = np.nan_to_num(promising, nan=0.5)
        spread = np.sqrt(weights @ (known - weights @ known) ** 2)
        floor = np.maximum(0.6 / cube.levels, 1.5 / (len(evidence.values) + 4))
        widths = np.minimum(0.7 * np.maximum(spread, floor), 0.3)
        widths = np.where(cube.categorical, CATEGORY_CHANGE, widths)
        picks = rng.choice(k, count, p=weights)
        return cube.perturb(promising[picks], widths * 2 ** rng.uniform(-1, 1, (count, 1)), rng)

    def _ranked(self, evidence: Evidence, context: Context) -> Array:
        gatherer, size, rng = self._gatherer, self._n_candidates, context.rng
        pending = context.pending.points
        running = gatherer.embed(pending), gatherer.predict(pending, evidence.sources)
        settings = self._current_settings(evidence)
        acquisition = Acquisition(gatherer.embed, evidence, settings, running, rng)
        pull = np.outer(evidence.weights, evidence.mix(rng)).ravel()
        parts = [
            self._near_promising(evidence, 2 * size, rng),
            self.archive.cube.uniform(size // 4 + 1, rng),
        ]
        if (prior := gatherer.prior) is not None:
            chances = np.bincount(evidence.sources, evidence.weights, len(prior.models))[
                prior.owners
            ]
            parts.append(prior.pool[rng.choice(len(chances), size, p=chances / chances.sum())])
        candidates = np.where(np.isnan(context.fixed), np.vstack(parts), context.fixed)
        masked = gatherer.conditions(len(self.archive)).mask(candidates)
        predicted = gatherer.predict(masked, evidence.sources)
        scores = acquisition(gatherer.embed(masked), predicted)
        scores -= SOURCE_PULL * evidence.sources_share * predicted.reshape(len(masked), -1) @ pull
        return candidates[np.argsort(-scores, kind="stable")]
