"""Textbook least-squares problems, in boxes that say nothing of their solutions."""

import functools
import zlib

import numpy as np
import optimagic

from benchmarks.problems.errors import Box, Errors, Fit
from benchmarks.problems.nist import certified

WIDEST = 10


@functools.cache
def collection(name):
    problems = optimagic.get_benchmark_problems(name)
    return {key: p for key, p in problems.items() if p["solution"]["value"] is not None}


def dimensions(name):
    return {key: len(problem["inputs"]["params"]) for key, problem in collection(name).items()}


def _boxed(name, residuals, start, solution, best, seed):
    """The score is the share that is left of the start's excess over the best value.

    Each axis reaches twice as far as the solution, is widened by a random factor, and has its
    room split at random between the two sides.
    """
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    size = np.maximum(np.abs(start), np.abs(solution))
    reach = np.maximum(np.abs(solution - start), np.where(size > 0, size / 4, 0.01))
    room = reach * (4 * WIDEST ** rng.random(len(start)) - 2)
    low = start - reach - room * rng.uniform(0.05, 0.95, len(start))
    excess = np.sum(residuals(start) ** 2) - best
    return Fit(
        Box.between(low, low + 2 * reach + room), lambda x: Errors(residuals(x)), start,
        score=lambda value: (value - best) / excess, resolution=1e-8,
    )  # fmt: skip


def from_optimagic(collection_name, name, seed):
    problem = collection(collection_name)[name]
    start = np.asarray(problem["inputs"]["params"], dtype=float)
    solution, best = problem["solution"]["params"], problem["solution"]["value"]
    solution = np.zeros_like(start) if solution is None else np.nan_to_num(solution)
    return _boxed(name, problem["noise_free_fun"], start, solution, best, seed)


def from_nist(name, seed):
    known = certified(name)
    start, best = known.hard_start, known.sum_of_squares
    return _boxed(name, known.residuals, start, known.solution, best, seed)
