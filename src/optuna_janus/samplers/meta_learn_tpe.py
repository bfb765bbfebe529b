"""The transfer sampler."""

from collections.abc import Sequence

from optuna import Study

from optuna_janus.data.note import Origin
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import StorageBackedSampler
from optuna_janus.search.bayes.proposer import Bayes
from optuna_janus.search.engine import Search
from optuna_janus.search.proposer import Proposer
from optuna_janus.search.transfer.opening import Portfolio
from optuna_janus.study.history import History


class MetaLearnTPESampler(StorageBackedSampler):
    """Meta-learning TPE, with Gaussian processes as its models, for one or several objectives.

    The sources are read once, here; later changes to them are not seen.

    Args:
        source_studies: Earlier studies, or tables read by :func:`load_source`. Their spaces and
            directions may differ from the target's.
        n_startup_trials: The most trials that the opening may take. They come from the sources'
            best regions, or at random while no source is trusted.
        seed: Seed of all randomness; None draws one.
        n_ei_candidates: Candidates per trial from the sources; each round of the search for the
            best one draws four times as many.
    """

    def __init__(
        self,
        *,
        source_studies: Sequence[Study] | None = None,
        n_startup_trials: int = 10,
        seed: int | None = None,
        n_ei_candidates: int = 24,
    ) -> None:
        self._n_opening = checks.integer("n_startup_trials", n_startup_trials, 0)
        self._n_candidates = checks.integer("n_ei_candidates", n_ei_candidates, 1)
        super().__init__(seed, None, () if source_studies is None else source_studies)

    def _new_search(self, study: Study, history: History, first: list[Proposer]) -> Search:
        gatherer = self._gatherer(study, history)
        bayes = Bayes(gatherer, n_candidates=self._n_candidates, origin=Origin.TPE)
        return Search(history.archive, [bayes], [*first, Portfolio(gatherer, self._n_opening)])
