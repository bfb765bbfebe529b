"""A sampler's source studies: read once, and fitted once the target's space is known."""

import itertools
import zlib
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution

from optuna_janus.data.arrays import Array, ranks
from optuna_janus.models.embedding import Embedding
from optuna_janus.samplers import checks
from optuna_janus.search.transfer.prior import TaskPrior
from optuna_janus.search.transfer.source import SourceModel, fit_source
from optuna_janus.study.notes import SourceSummary, write_sources
from optuna_janus.study.sources import Source
from optuna_janus.study.space import Space

MAX_SOURCES = 2000
SPARE_PICKS = 100  # later ones that stand in for a trial that lacks a parameter


def _most_typical_first(sources: list[Source]) -> Array:
    """By how far the numbers of their best trials rank from the middle."""
    best, distances = [source.trials[0].params for source in sources], np.zeros(len(sources))
    for name in set.intersection(*map(set, best)) if len(best) > 2 else ():
        if all(isinstance(params[name], int | float) for params in best):
            distances += (ranks(np.array([params[name] for params in best], float)) - 0.5) ** 2
    return np.argsort(distances.round(9), kind="stable")


class WarmStart:
    def __init__(self, source_studies: Any, losses_attr: str | None) -> None:
        if isinstance(source_studies, str | PathLike):
            raise TypeError(
                f"source_studies must be a list: [load_source({source_studies!r}, ...)]."
            )
        studies = list(checks.instance("source_studies", source_studies, Iterable, "a list"))
        if len(studies) > MAX_SOURCES:
            raise ValueError(f"source_studies may hold {MAX_SOURCES} studies, got {len(studies)}.")
        for study in studies:
            checks.instance("each of source_studies", study, Study, "a Study (see load_source)")
        self.sources = [Source.read(study, losses_attr) for study in studies]
        filled = [source for source in self.sources if source.trials]
        self._by_typicality = [filled[k] for k in _most_typical_first(filled)]
        self.checksum = zlib.crc32(repr([source.name for source in self.sources]).encode()) or 1
        self._fits: tuple[object, dict[int, SourceModel], list[SourceSummary]] = (None, {}, [])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_fits": (None, {}, [])}

    def usable(self, study: Study) -> list[Source]:
        return [source for source in self.sources if not source.defect(len(study.directions))]

    def guess(
        self, study: Study, number: int, name: str, distribution: BaseDistribution
    ) -> float | None:
        """A coordinate for a parameter that the target has not shown before.

        Trials take each source's best trial in turn, the most typical first; then the second best.
        Sources that ran the same seed or grid may share one, which counts once.
        """
        sources = [s for s in self._by_typicality if not s.defect(len(study.directions))]
        picks: list[tuple[Source, int]] = []
        for rank, source in itertools.product(range(number + 2), sources):
            if len(picks) > number + SPARE_PICKS:
                break
            taken = (other.trials[k].params for other, k in picks)
            if rank < len(source.trials) and source.trials[rank].params not in taken:
                picks.append((source, rank))
        guesses = (source.guess(rank, name, distribution) for source, rank in picks[number:])
        return next((guess for guess in guesses if guess is not None), None)

    def _fit(
        self, space: Space, n_objectives: int
    ) -> tuple[dict[int, SourceModel], list[SourceSummary]]:
        models, summaries, embedding = {}, [], Embedding(space.cube)
        for key, source in enumerate(self.sources):
            skipped, ignored = source.defect(n_objectives), []
            if not skipped:
                placement = source.place(space)
                points, ignored = placement.points, placement.ignored
                matched = ~np.isnan(points).all(axis=1)
                if matched.sum() < 2:
                    skipped = "shares no parameter with this study"
                else:
                    models[key] = fit_source(
                        embedding,
                        points[matched],
                        source.values[matched],
                        source.violations[matched],
                    )
            summaries.append(SourceSummary(source.name, skipped, ignored))
        return models, summaries

    def prior(
        self, study: Study, space: Space, rng: np.random.Generator
    ) -> tuple[TaskPrior | None, list[str]]:
        """What the usable sources say, and a message for each of the others."""
        key = (space.distributions, space.relative, len(study.directions))
        if self._fits[0] != key:
            self._fits = key, *self._fit(space, len(study.directions))
        _, models, summaries = self._fits
        write_sources(study, self.checksum, summaries)
        skipped = [f"Skipping source {s.name!r}: it {s.skipped}." for s in summaries if s.skipped]
        return TaskPrior(models, space.cube, rng) if models else None, skipped
