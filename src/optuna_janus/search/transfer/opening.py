"""The first trials of a warm start: a greedy portfolio that does well across the sources."""

from collections.abc import Callable, Iterator

import numpy as np

from optuna_janus.data.arrays import Array, smallest
from optuna_janus.data.note import Origin
from optuna_janus.search.bayes.evidence import Evidence, Gatherer
from optuna_janus.search.plain.guesses import random_candidates
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.transfer.prior import LEAST_TRIALS

PORTFOLIO = 5  # trials; by then the target's own values say which source to trust
LEAST_TRUST = 0.45  # of the full trust, for the opening to follow the sources
OFFERED = 100  # to admission, which may refuse repeats


class Portfolio(Proposer):
    """While no source is trusted, trials are random up to ``n_startup_trials``."""

    def __init__(
        self, gatherer: Gatherer, n_startup_trials: int, unless: Callable[[], bool] = lambda: False
    ) -> None:
        super().__init__(gatherer.archive)
        self._gatherer, self._n_startup_trials = gatherer, n_startup_trials
        self._unless = unless
        self._at_pool: Array | None = None

    def propose(self, context: Context) -> Iterator[Candidate]:
        position = len(self.archive) + len(context.pending)
        if position >= self._n_startup_trials or self._unless():
            return
        evidence = self._gatherer.evidence(len(self.archive))
        distrusted = len(evidence.values) >= LEAST_TRIALS and evidence.weights.sum() < LEAST_TRUST
        if self._gatherer.prior is None or distrusted:
            yield from random_candidates(self.archive, context, evidence.note(Origin.STARTUP))
        elif position < PORTFOLIO or self.archive.n_usable < 2:
            for point in self._ranked_pool(self._gatherer.prior.pool, evidence, context):
                yield Candidate(point, evidence.note(Origin.OPENING))

    def _ranked_pool(self, pool: Array, evidence: Evidence, context: Context) -> Array:
        """By how much each point would improve on the trials so far, in each source."""
        predict, m = self._gatherer.predict, evidence.values.shape[1]
        mix = context.rng.dirichlet(np.ones(m)) if len(evidence.values) else np.full(m, 1 / m)
        if self._at_pool is None:
            self._at_pool = predict(self._gatherer.conditions(0).mask(pool))
        at_pool = self._at_pool[:, evidence.sources] @ mix
        tried = np.vstack([self.archive.points[: len(self.archive)], context.pending.points])
        best = (predict(tried, evidence.sources) @ mix).min(axis=0, initial=np.inf)
        available = np.ones(len(pool), bool)
        for _ in range(context.pending.unknown + 1):  # earlier workers take the earlier picks
            losses = np.minimum(at_pool, best) @ evidence.weights
            order = smallest(np.where(available, losses, np.inf), OFFERED)
            best = np.minimum(best, at_pool[order[0]])
            available &= (pool != pool[order[0]]).any(axis=1)
        return pool[order]
