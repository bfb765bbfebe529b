"""The point with the best acquisition, found by a short evolutionary search."""

from collections.abc import Callable, Iterator

import numpy as np

from optuna_janus.data.arrays import Array, last_milestone, smallest, squared_distances
from optuna_janus.data.note import Origin
from optuna_janus.models.failures import among_failures
from optuna_janus.models.gp import Tuning
from optuna_janus.search.bayes.acquisition import Acquisition
from optuna_janus.search.bayes.evidence import Evidence, Gatherer, n_promising
from optuna_janus.search.proposer import Candidate, Context, Proposer

N_CANDIDATES = 24  # from the sources; each round of the search draws four times as many
STEPS = (0.3, 0.2, 0.15, 0.1, 0.06, 0.03, 0.015, 0.007)  # of the rounds
PARENTS, PROMISING_PARENTS = 8, 4  # of a round: the best candidates, and good trials
PAST_THE_CELL = 0.6  # of a spacing: the least step, so that an integer can still change
LOCALITY = 2  # the power of a uniform reach: a process alone explores too much for a short study
GOOD = 0.25  # of the trials: their spread is the local region
TUNING_DIGITS = 4  # the settings are found anew when the trials have grown by about a tenth
FAILURE_MEMORY = 8  # trials; after two failures among them, it keeps away from every failure
LAST = 1e9  # off a log acquisition: behind all others, but still in order
OFFERED = 50  # to admission, which may refuse repeats


class Bayes(Proposer):
    """``claim(count)`` is its share; ``origin`` names its trials when there is no source."""

    def __init__(
        self,
        gatherer: Gatherer,
        claim: Callable[[int], float] = lambda count: 1.0,
        n_candidates: int = N_CANDIDATES,
        origin: str = Origin.BAYES,
    ) -> None:
        super().__init__(gatherer.archive)
        self._gatherer, self._claim, self._n_candidates = gatherer, claim, n_candidates
        self.origins = (origin if gatherer.prior is None else Origin.TRANSFER,)
        self._tunings: tuple[int, dict[object, Tuning]] = (0, {})

    def share(self, count: int) -> float:
        return self._claim(count)

    def propose(self, context: Context) -> Iterator[Candidate]:
        if self.archive.n_usable < 2:
            return
        evidence = self._gatherer.evidence(len(self.archive))
        note = evidence.note(self.origins[0])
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

    def _current_tunings(self, evidence: Evidence) -> list[Tuning]:
        """From the last milestone, so that a resumed study has the same ones."""
        count, embed = last_milestone(len(self.archive), TUNING_DIGITS), self._gatherer.embed
        if self._tunings[0] != count:
            then = evidence if count == len(self.archive) else self._gatherer.evidence(count)
            usable = len(then.values) > 1
            self._tunings = count, {o.key: o.tune(embed) for o in then.outputs} if usable else {}
        return [
            self._tunings[1].get(output.key) or output.tune(embed) for output in evidence.outputs
        ]

    def _first_round(self, evidence: Evidence, rng: np.random.Generator) -> Array:
        cube, size, prior = self.archive.cube, self._n_candidates, self._gatherer.prior
        parts = [cube.uniform(4 * size, rng)]
        if prior is not None:
            weights = np.bincount(evidence.sources, evidence.weights, len(prior.models))
            chances = weights[prior.owners]
            parts.append(prior.pool[rng.choice(len(chances), size, p=chances / chances.sum())])
        return np.vstack(parts)

    def _region(self, evidence: Evidence, rng: np.random.Generator) -> tuple[Array, Array]:
        """Around the best trial: as wide as the other good ones lie, or at random wider.

        Those may all be the last small steps of a descent.
        """
        cube, best = self.archive.cube, evidence.points[0]
        if evidence.values.shape[1] > 1:
            return np.zeros(cube.dimension), np.ones(cube.dimension)
        good = evidence.points[: max(cube.dimension + 2, int(GOOD * len(evidence.points)))]
        spread = np.sqrt(np.mean(np.nan_to_num(good - best) ** 2, axis=0))
        reach = np.maximum((spread + spread.mean()) / 2, rng.random() ** LOCALITY)
        reach = np.maximum(reach, 1.01 * cube.spacing(best))
        free = cube.categorical | np.isnan(best)
        return np.where(free, 0, best - reach), np.where(free, 1, best + reach)

    def _ranked(self, evidence: Evidence, context: Context) -> Array:
        gatherer, cube, rng = self._gatherer, self.archive.cube, context.rng
        pending, conditions = context.pending.points, gatherer.conditions(len(self.archive))
        running = gatherer.embed(pending), gatherer.predict(pending, evidence.sources)
        acquisition = Acquisition(
            gatherer.embed, evidence, self._current_tunings(evidence), running, rng
        )
        # A running trial claims the ball that reaches to its nearest finished one.
        claimed = squared_distances(running[0], evidence.inputs).min(axis=1)
        failing = self.archive.failed[: len(self.archive)][-FAILURE_MEMORY:].sum() > 1
        low, high = self._region(evidence, rng)

        def scored(points: Array) -> tuple[Array, Array]:
            points = cube.snap(np.clip(points, low, high))
            points = np.where(np.isnan(context.fixed), points, context.fixed)
            masked = conditions.mask(points)
            predicted = gatherer.predict(masked, evidence.sources)
            inputs = gatherer.embed(masked)
            # Admission would refuse risky points, which would then use up all offers.
            useless = among_failures(self.archive, points, wary=failing)
            useless |= (squared_distances(inputs, running[0]) < claimed).any(axis=1)
            return points, acquisition(inputs, predicted) - LAST * useless

        points, scores = scored(self._first_round(evidence, rng))
        promising = evidence.points[: n_promising(evidence.values)]
        for step in STEPS:
            parents = np.vstack(
                [
                    points[smallest(-scores, PARENTS)],
                    promising[rng.integers(len(promising), size=PROMISING_PARENTS)],
                ]
            )
            parents = parents[rng.integers(len(parents), size=4 * self._n_candidates)]
            widths = np.where(
                cube.categorical,
                max(step, 1 / cube.dimension),
                np.maximum(step, PAST_THE_CELL / cube.levels),
            )
            children, theirs = scored(
                cube.perturb(parents, widths * (rng.random(parents.shape) < 1 / 2), rng)
            )
            points, scores = np.vstack([points, children]), np.append(scores, theirs)
        distinct = np.unique(scores, return_index=True)[1]  # equal scores are mostly equal points
        return points[distinct[::-1][:OFFERED]]
