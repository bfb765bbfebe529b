"""Whether standard errors cover the truth, and ``recommend`` beats the best trial under noise."""

import itertools
from functools import partial

import numpy as np

from benchmarks.harness.plan import Suite, Table
from benchmarks.runners import repeated_data
from benchmarks.runners.job import OURS, Job
from benchmarks.runners.repeated_data import KINDS, MODELS

DATA_SETS, QUICK_DATA_SETS, TRIALS = 50, 10, 70


def _row(cache, kind, n):
    """A withheld error covers nothing."""
    covered, classical, widths = [], [], []
    for name in MODELS:
        run = partial(repeated_data.estimates, name=name, kind=kind)
        results = cache.results([(run, Job(OURS, seed, TRIALS)) for seed in range(n)])
        misses, stderr, plain = (
            np.array([r[k] for r in results]) for k in ("misses", "stderr", "classical")
        )
        covered += [*(np.isfinite(stderr) & (np.abs(misses) <= 2 * stderr)).ravel()]
        classical += [*(np.isfinite(plain) & (np.abs(misses) <= 2 * plain)).ravel()]
        widths += [*np.median(stderr, axis=0) / np.sqrt(np.mean(misses**2, axis=0))]
    return [kind, *(float(np.mean(column)) for column in (covered, classical, widths))]


def _recommendations(cache):
    for name, with_residuals in itertools.product(MODELS, (True, False)):
        run = partial(repeated_data.excess_losses, name=name, with_residuals=with_residuals)
        trials = 100 if with_residuals else 250
        results = cache.results([(run, Job(OURS, seed, trials)) for seed in range(10)])
        best, recommended = np.median([result["excess"] for result in results], axis=0)
        yield [
            name,
            "residuals" if with_residuals else "values",
            trials,
            best,
            recommended,
            recommended / best,
        ]


def tables(cache):
    header = ["errors", "within 2 stderr", "within 2 classical_stderr", "stderr / true scatter"]
    advice = ["model", "recorded", "trials", "best_trial", "recommend", "ratio"]
    return [
        Table(
            f"Coverage, {DATA_SETS} data sets for each of two models",
            header,
            [_row(cache, k, DATA_SETS) for k in KINDS],
        ),
        Table(
            "Median true excess loss under noise, 10 seeds", advice, list(_recommendations(cache))
        ),
    ]


def figures(cache):
    return {f"coverage: {kind}": _row(cache, kind, QUICK_DATA_SETS)[1] for kind in KINDS}


SUITE = Suite(tables=tables, figures=figures)
