"""A sampler's source studies: read once, and fitted once the target's space is known."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution

from optuna_janus.models.embedding import Embedding
from optuna_janus.samplers import checks
from optuna_janus.search.transfer.prior import TaskPrior
from optuna_janus.search.transfer.source import SourceModel, fit_source
from optuna_janus.study.notes import SourceSummary, write_sources
from optuna_janus.study.sources import Source
from optuna_janus.study.space import Space

MAX_SOURCES = 2000


class WarmStart:
    def __init__(self, source_studies: Any) -> None:
        studies = list(checks.instance("source_studies", source_studies, Iterable, "a list"))
        if len(studies) > MAX_SOURCES:
            raise ValueError(f"source_studies may hold {MAX_SOURCES} studies, got {len(studies)}.")
        for study in studies:
            checks.instance("each of source_studies", study, Study, "a Study (see load_source)")
        self.sources = [Source.read(study) for study in studies]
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

        Trials take the sources' best trials in turn, then their second best.
        """
        sources = self.usable(study)
        for index in range(number, number + len(sources)):
            guess = sources[index % len(sources)].guess(number // len(sources), name, distribution)
            if guess is not None:
                return guess
        return None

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
