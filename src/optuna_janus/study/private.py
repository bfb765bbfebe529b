"""Every use of Optuna's private API.

Optuna has no public way for a sampler to store anything, and its public trial listing shows one
bracket only under ``HyperbandPruner``. Its own samplers make these same calls.
"""

from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import NSGAIISampler
from optuna.trial import FrozenTrial


def all_trials(study: Study) -> list[FrozenTrial]:
    """Every trial, at the position of its number. The caller must not change them."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def stored_trial(study: Study, trial: FrozenTrial) -> FrozenTrial:
    """The trial with what has been written to it since it began."""
    return study._storage.get_trial(trial._trial_id)


def location(study: Study) -> tuple[object, int, str]:
    """Tells studies apart; every in-memory study has id 0, so the id alone does not."""
    return study._storage, study._study_id, study.study_name


def call_of_optimize(study: Study) -> object:
    """An object that is the same throughout one call of ``optimize``, and new in the next.

    Each call begins by clearing the flag that ``study.stop`` sets, and only tests its truth.
    """
    if study._stop_flag is False:
        study._stop_flag = []  # type: ignore[assignment]
    return study._stop_flag


def set_trial_attr(study: Study, trial: FrozenTrial, key: str, value: Any) -> None:
    study._storage.set_trial_system_attr(trial._trial_id, key, value)


def set_study_attr(study: Study, key: str, value: Any) -> None:
    study._storage.set_study_system_attr(study._study_id, key, value)


def study_attrs(study: Study) -> dict[str, Any]:
    return study._storage.get_study_system_attrs(study._study_id)


def contains(distribution: BaseDistribution, value: Any) -> bool:
    try:
        return distribution._contains(distribution.to_internal_repr(value))
    except ValueError:  # how Optuna says that a value is not of this distribution's kind
        return False


def breed(
    sampler: NSGAIISampler,
    study: Study,
    distributions: dict[str, BaseDistribution],
    parents: list[FrozenTrial],
    seed: int,
) -> dict[str, Any]:
    """One child from NSGA-II's own selection, crossover and mutation."""
    sampler._rng.rng.seed(seed)
    return sampler._child_generation_strategy(study, distributions, parents)


def survivors(
    sampler: NSGAIISampler, study: Study, population: list[FrozenTrial]
) -> list[FrozenTrial]:
    """NSGA-II's own survival by rank and crowding."""
    return sampler._elite_population_selection_strategy(study, population)
