"""Meta-learning TPE: an opening drawn from the sources, then candidates scored by all tasks."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, last_milestone, smallest
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.improvement import best_first
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.models.parzen import Parzen, n_promising, perturb
from optuna_janus.search.acquisition import Acquisition, Evidence
from optuna_janus.search.conditions import Conditions
from optuna_janus.search.novelty import nearest_new, nudged, random_point, risky
from optuna_janus.search.task_prior import TaskPrior

PORTFOLIO = 5
CONTRAST_TRIAL = 3  # drawn at random, so that a source's disagreement can show
FULL_TRUST = 1 / 3  # the similarity at which the sources count in full
LEAST_TRUST = 0.45  # of that, for the opening to follow them
SOURCE_PULL = 4
MIXTURE_POWER = 0.3
MOST_SOURCES = 8
MOST_TRIALS = 120
HALF_LIFE = 10


@dataclass(frozen=True)
class TransferOptions:
    n_startup_trials: int
    n_candidates: int


class TransferSearch:
    """Notes number the sources by their position in ``prior.models``."""

    def __init__(self, archive: Archive, prior: TaskPrior | None, options: TransferOptions) -> None:
        self.archive, self.prior, self.options = archive, prior, options
        self._embed = Embedding(archive.cube)
        self._conditions = Conditions(archive.cube)
        self._n_objectives = archive.values.shape[1]
        self._count = 0
        self._rows: list[int] = []
        self._predicted: dict[int, Array] = {}
        self._settings: tuple[int, list[Array]] = (0, [])
        self._at_pool: Array | None = None
        if prior is not None:
            for points in (prior.bridge.to_target(model.points) for model in prior.models):
                self._conditions.learn(points, ~np.isnan(points).all(axis=0))

    def _predict(self, points: Array, sources: Array | None = None) -> Array:
        """Shape (points, sources, objectives); all sources unless some are named."""
        if self.prior is None:
            return np.zeros((len(points), 0, self._n_objectives))
        return self.prior.predict(points, sources)

    def _evidence(self, n_rows: int) -> Evidence:
        """From the first ``n_rows`` usable trials; of many, the best and the latest."""
        archive, rows = self.archive, np.array(self._rows[:n_rows], int)
        if n_rows:
            order = best_first(archive.values[rows], archive.violation[rows])
            latest = order >= n_rows - MOST_TRIALS // 3
            rows = rows[order[latest | (np.cumsum(~latest) <= MOST_TRIALS - MOST_TRIALS // 3)]]
        points, values = archive.points[rows], archive.values[rows]
        for row in rows.tolist():  # one at a time, so that the result never depends on the batch
            if row not in self._predicted:
                self._predicted[row] = self._predict(archive.points[row : row + 1])[0]
        predicted = (
            np.array([self._predicted[row] for row in rows.tolist()])
            if n_rows
            else self._predict(points)
        )
        sources, weights = np.empty(0, int), np.empty(0)
        if self.prior is not None:
            promising = points[: n_promising(len(rows), self._n_objectives)]
            similarities = self.prior.similarities(promising, values, predicted) + 1e-9
            sources = np.sort(
                smallest(-similarities, MOST_SOURCES if n_rows >= 3 else len(similarities))
            )
            trust = min(1, similarities.max() / FULL_TRUST)
            weights = trust * similarities[sources] / similarities[sources].sum()
        return Evidence(
            points, self._embed(points), values, np.nan_to_num(archive.constraints[rows]),
            archive.violation[rows] == 0, sources, weights, predicted[:, sources],
        )  # fmt: skip

    def propose(self, pending: Pending, rng: np.random.Generator) -> Proposal:
        archive = self.archive
        fresh = np.arange(self._count, len(archive))
        fresh = fresh[archive.usable[fresh]]
        self._rows += fresh.tolist()
        self._conditions.learn(archive.points[fresh])
        self._count = len(archive)
        evidence = self._evidence(len(self._rows))
        origin = self._phase(evidence, len(self._rows) + len(pending))
        if origin == Origin.STARTUP:
            return Proposal(random_point(archive, pending, rng), Note(origin))
        if origin == Origin.OPENING:
            candidates = self._portfolio(evidence, pending, rng)
        elif (untried := self._untried_choice(evidence, pending, rng)) is not None:
            candidates = untried
        else:
            candidates = self._ranked_candidates(evidence, pending, rng)
        candidates = candidates[np.argsort(risky(archive, candidates, len(archive)), kind="stable")]
        point = next((c for c in candidates if archive.is_new(c, pending)), None)
        if point is None:
            point = nearest_new(candidates[0], archive, pending, rng)
        if pending.racing:
            point = nudged(point, archive, 1e-6, rng)
        return Proposal(point, self._note(origin, evidence))

    def _phase(self, evidence: Evidence, position: int) -> Origin:
        """``position`` counts the usable and the running trials."""
        can_model = len(self._rows) >= 2
        modelled = Origin.TRANSFER if self.prior else Origin.TPE
        if position >= self.options.n_startup_trials:
            return modelled if can_model else Origin.STARTUP
        distrusted = position > CONTRAST_TRIAL and evidence.weights.sum() < LEAST_TRUST
        if self.prior is None or position == CONTRAST_TRIAL or distrusted:
            return Origin.STARTUP
        return modelled if can_model and position >= PORTFOLIO else Origin.OPENING

    def _note(self, origin: Origin, evidence: Evidence) -> Note:
        shares = np.round(1000 * evidence.weights * self._sources_share()).astype(int)
        leading = [k for k in smallest(-shares, MOST_SOURCES) if shares[k]]
        return Note(
            origin,
            sources=tuple(evidence.sources[leading].tolist()),
            weights=tuple(shares[leading].tolist()),
        )

    def _sources_share(self) -> float:
        """The target's own trials take over as they accumulate."""
        return HALF_LIFE / (HALF_LIFE + len(self._rows))

    def _mix(self, rng: np.random.Generator) -> Array:
        if self._n_objectives == 1 or not self._rows:
            return np.full(self._n_objectives, 1 / self._n_objectives)
        return rng.dirichlet(np.ones(self._n_objectives))

    def _portfolio(self, evidence: Evidence, pending: Pending, rng: np.random.Generator) -> Array:
        """Pool points by how much they would improve on the trials so far, in each source."""
        assert self.prior is not None
        pool, mix = self.prior.pool, self._mix(rng)
        if self._at_pool is None:
            self._at_pool = self._predict(self._conditions.mask(pool))
        at_pool = self._at_pool[:, evidence.sources] @ mix
        tried = np.concatenate(
            [evidence.predicted, self._predict(pending.points, evidence.sources)]
        )
        best = (tried @ mix).min(axis=0, initial=np.inf)
        available = np.ones(len(pool), bool)
        for _ in range(pending.unknown + 1):  # earlier workers take the earlier picks
            losses = (np.minimum(at_pool, best) + 0.05 * at_pool) @ evidence.weights
            order = smallest(np.where(available, losses, np.inf), 100)
            best = np.minimum(best, at_pool[order[0]])
            available &= (pool != pool[order[0]]).any(axis=1)
        return pool[order]

    def _untried_choice(
        self, evidence: Evidence, pending: Pending, rng: np.random.Generator
    ) -> Array | None:
        """The best trial with a category that neither the sources nor the target have seen."""
        untried = self._conditions.untried() if self.prior and len(self.archive) % 2 else []
        for axis, coordinate in untried:
            taken = np.append(self.archive.points[: self._count, axis], pending.points[:, axis])
            if not np.isnan(evidence.points[0, axis]) and coordinate not in taken:
                point = perturb(self.archive.cube, evidence.points[:1], 0.0, rng)
                point[0, axis] = coordinate
                return point
        return None

    def _current_settings(self, evidence: Evidence) -> list[Array]:
        """Refitted whenever the trials have grown by a quarter to a half."""
        n_rows = last_milestone(len(self._rows), digits=2)
        if self._settings[0] != n_rows:
            then = evidence if n_rows == len(self._rows) else self._evidence(n_rows)
            self._settings = n_rows, then.fit_settings(self._embed)
        return self._settings[1]

    def _ranked_candidates(
        self, evidence: Evidence, pending: Pending, rng: np.random.Generator
    ) -> Array:
        cube, size = self.archive.cube, self.options.n_candidates
        parzen = Parzen(cube, self._embed, evidence.points, self._n_objectives)
        running = self._embed(pending.points), self._predict(pending.points, evidence.sources)
        acquisition = Acquisition(
            self._embed, evidence, self._current_settings(evidence), running, rng
        )
        pull = np.outer(evidence.weights, self._mix(rng)).ravel()
        pull *= SOURCE_PULL * self._sources_share()

        parts = [parzen.draw(2 * size, rng), cube.uniform(size // 4 + 1, rng)]
        if self.prior is not None:
            chances = np.zeros(len(self.prior.models))
            chances[evidence.sources] = evidence.weights
            cumulative = np.cumsum(chances[self.prior.owners])
            picks = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
            parts.append(self.prior.pool[picks])
        candidates = np.vstack(parts)
        masked = self._conditions.mask(candidates)
        inputs, predicted = self._embed(masked), self._predict(masked, evidence.sources)
        mixture = parzen.log_ratio(inputs) - predicted.reshape(len(masked), -1) @ pull
        scores = acquisition(inputs, predicted) + MIXTURE_POWER * mixture
        return candidates[smallest(-scores, len(scores))]
