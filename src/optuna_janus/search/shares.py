"""The proposers' claims on the trials, before recent gains."""

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.note import Basis

SHORT_STUDY = 80.0  # trials; then a Gaussian process gives way to cheaper proposers
BAYES_WITH_VALUES = 1.2  # trials per trial of the descents


def fading(count: int) -> float:
    """From 1 in a short study to 0 in a long one."""
    return 1 / (1 + (count / SHORT_STUDY) ** 3)


def is_short(count: int) -> bool:
    return count < SHORT_STUDY


def steps_lead(archive: Archive, count: int) -> bool:
    """Whether the first ``count`` rows have vectors, which the last model found to be of use."""
    return bool(
        count
        and archive.usual_layout[count - 1] != NO_VECTOR
        and archive.basis[count - 1] != Basis.VALUES
    )


def bayes_claim(archive: Archive, count: int) -> float:
    """Of the Gaussian process, on one objective."""
    return 0.0 if steps_lead(archive, count) else BAYES_WITH_VALUES * fading(count)
