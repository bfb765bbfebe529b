"""Runs jobs, each at most once per version of its code, and keeps their results on disk."""

import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import numpy as np
import optuna
from tqdm import tqdm

from benchmarks.harness.fingerprint import fingerprint

FOLDER_VARIABLE = "JANUS_BENCHMARK_CACHE"


class ColdCacheError(Exception):
    """Only our side was to run, but a peer's run is not in the cache."""


def default_folder():
    if FOLDER_VARIABLE in os.environ:
        return Path(os.environ[FOLDER_VARIABLE])
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "optuna-janus"


def _run_and_store(run, job, path):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    started = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # wide boxes overflow, and peers warn of experimental parts
        try:
            result = run(job)
        except Exception as error:
            error.args = (*error.args, f"in {job} of {run}")
            raise
    unfinished = path.with_suffix(f".{os.getpid()}.npz")
    np.savez_compressed(unfinished, seconds=time.process_time() - started, **result)
    unfinished.replace(path)


class Cache:
    def __init__(self, folder, workers=1, ours_only=False):
        self._folder, self._workers, self._ours_only = folder, workers, ours_only
        folder.mkdir(parents=True, exist_ok=True)

    def _path(self, run, job):
        return self._folder / f"{fingerprint(run, job)}.npz"

    def fill(self, calls, label=None):
        """Run those of the pairs ``(run, job)`` whose results are missing."""
        by_path = {self._path(*call): call for call in calls}
        missing = [(*call, path) for path, call in by_path.items() if not path.exists()]
        peers = sorted({job.solver for _, job, _ in missing if not job.is_ours})
        if peers and self._ours_only:
            raise ColdCacheError(f"{self._folder} lacks runs of: {'; '.join(peers)}")
        if self._workers == 1 or not missing:
            for entry in tqdm(missing, label, disable=None, leave=False):
                _run_and_store(*entry)
            return
        pool = ProcessPoolExecutor(self._workers)
        try:
            futures = [pool.submit(_run_and_store, *entry) for entry in missing]
            for future in tqdm(as_completed(futures), label, len(futures), False, disable=None):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def results(self, calls):
        """The arrays that each call returned, by name, and the CPU ``seconds`` that it took."""
        self.fill(calls)
        results = []
        for call in calls:
            with np.load(self._path(*call)) as stored:
                results.append(dict(stored))
        return results
