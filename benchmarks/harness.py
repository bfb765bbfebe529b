"""What all suites share: cached parallel runs, the speed-up measure, tables and plots."""

import hashlib
import importlib.util
import itertools
import math
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optuna
from tqdm import tqdm

CACHE = Path(__file__).parent / ".cache"
OURS = "ours"
SPEED_UP_CAP = 20


def source_digest():
    """Our own runs are cached per version of the source; the peers' runs for good."""
    package = Path(importlib.util.find_spec("optuna_janus").origin).parent
    source = b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()


def _run_and_store(function, job, path):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        np.save(path, np.asarray(function(*job), dtype=float))


class Bench:
    def __init__(self, suite, quick, peers_only, workers):
        self.suite, self.quick, self.peers_only, self.workers = suite, quick, peers_only, workers
        self.sections, self.figure = [], None

    def run(self, function, solvers, problems, seeds):
        """``function(solver, problem, seed)`` for each, as ``[solver, problem][seed]``."""
        CACHE.mkdir(exist_ok=True)
        if self.peers_only:
            solvers = [solver for solver in solvers if not solver.startswith(OURS)]
        version = "" if self.peers_only else source_digest()
        paths = {}
        for job in itertools.product(solvers, problems, seeds):
            key = (function.__module__, function.__name__, job, job[0].startswith(OURS) and version)
            paths[job] = CACHE / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.npy"
        with ProcessPoolExecutor(self.workers) as pool:
            missing = [(job, path) for job, path in paths.items() if not path.exists()]
            futures = [pool.submit(_run_and_store, function, *entry) for entry in missing]
            for future in tqdm(as_completed(futures), self.suite, len(futures), disable=None):
                future.result()
        return {
            (solver, problem): np.array([np.load(paths[solver, problem, seed]) for seed in seeds])
            for solver, problem in itertools.product(solvers, problems)
        }

    def table(self, title, header, rows):
        lines = [header, ["---"] * len(header), *rows]
        cells = [[f"{c:.3g}" if isinstance(c, float) else str(c) for c in line] for line in lines]
        self.sections.append(f"## {title}\n\n" + "".join(f"| {' | '.join(c)} |\n" for c in cells))
        print(self.sections[-1], flush=True)

    def plot(self, panels, xlabel, ylabel, **axis_settings):
        """``panels`` maps a title to ``{label: (x, y)}``."""
        columns = min(4, len(panels))
        rows = math.ceil(len(panels) / columns)
        self.figure = plt.figure(
            figsize=(1.5 + 3.2 * columns, 1 + 2.5 * rows), layout="constrained"
        )
        labels = list(dict.fromkeys(label for curves in panels.values() for label in curves))
        handles = {}
        for index, (title, curves) in enumerate(panels.items(), start=1):
            axes = self.figure.add_subplot(rows, columns, index, title=title, **axis_settings)
            for label, (x, y) in curves.items():
                (handles[label],) = axes.plot(x, y, color=f"C{labels.index(label)}")
        self.figure.supxlabel(xlabel)
        self.figure.supylabel(ylabel)
        self.figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=4)

    def save(self, folder):
        if self.quick or self.peers_only:
            return
        text = f"# {self.suite}\n\nWritten by `python -m benchmarks {self.suite}`. "
        text += "The method is in [the manual](../../docs/benchmarks.md).\n\n"
        text += "\n".join(self.sections)
        if self.figure is not None:
            self.figure.savefig(folder / f"{self.suite}.png", dpi=70)
            text += f"\n![{self.suite}]({self.suite}.png)\n"
        (folder / f"{self.suite}.md").write_text(text)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def speed_up(ours, peer):
    """Ratio of the trials that two falling curves need to reach the worse of their final scores."""
    goal = max(ours[-1], peer[-1])
    ratio = (np.argmax(peer <= goal) + 1) / (np.argmax(ours <= goal) + 1)
    return float(np.clip(ratio, 1 / SPEED_UP_CAP, SPEED_UP_CAP))


def best_so_far(values, budget):
    """The running minimum, continued to ``budget`` entries for a run that stopped early."""
    curve = np.fmin.accumulate(np.asarray(values, dtype=float)[:budget])
    return np.pad(curve, (0, budget - len(curve)), mode="edge")


def suggest_vector(trial, low, high):
    bounds = enumerate(zip(low.tolist(), high.tolist(), strict=True))
    return np.array([trial.suggest_float(f"x{i}", a, b) for i, (a, b) in bounds])


def by_name(x):
    return {f"x{i}": float(value) for i, value in enumerate(x)}
