"""The JANUS paper's comparison: the whole method against its bare CMA-ES host on long BBOB runs."""

import numpy as np

from benchmarks.harness import OURS
from benchmarks.scalar import log_errors

FUNCTIONS = (4, *range(6, 15), 18, 19, 20, 22, 23, 24)
SOLVERS = (OURS, "ours, bare host")


def main(bench):
    dimensions, budget = ((30,), 1000) if bench.quick else ((30, 100), 20_000)
    problems = [(f, d, budget) for d in dimensions for f in FUNCTIONS]
    results = bench.run(log_errors, SOLVERS, problems, [1])
    if bench.peers_only:
        return
    curves = {(s, f, d): runs[0] for (s, (f, d, _)), runs in results.items()}
    columns = [(solver, d) for d in dimensions for solver in SOLVERS]
    rows = [[f"f{f}", *(10 ** curves[s, f, d][-1] for s, d in columns)] for f in FUNCTIONS]
    lowest = {
        (s, d): sum(curves[s, f, d][-1] < curves[other, f, d][-1] for f in FUNCTIONS)
        for s, other in (SOLVERS, SOLVERS[::-1])
        for d in dimensions
    }
    rows.append(["lower on", *(lowest[column] for column in columns)])
    bench.table("Final error, instance 1", ["function", *(f"d={d}, {s}" for s, d in columns)], rows)
    panels = {
        f"d = {d}": {
            s: (np.arange(budget) + 1, np.mean([curves[s, f, d] for f in FUNCTIONS], axis=0))
            for s in SOLVERS
        }
        for d in dimensions
    }
    bench.plot(panels, "trials", "mean log10 error")
