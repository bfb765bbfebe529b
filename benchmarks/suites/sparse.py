"""Large fits with sparse Jacobians: trials to a fixed accuracy, within 6(d + 1)."""

from functools import partial

from benchmarks.harness.plan import Group, Suite
from benchmarks.problems.least_squares import dimensions, from_optimagic
from benchmarks.problems.sparse_fits import OWN, sensor_network, sparse_names
from benchmarks.suites.fit import cases

COLLECTION = "cartis_roberts"
EXACT, NOISY = ("DFO-LS 0.01", "DFO-LS 0.1", "SciPy trf"), ("DFO-LS 0.03", "DFO-LS 0.1")
PROBLEMS = [
    (name, dimensions(COLLECTION)[name], partial(from_optimagic, COLLECTION, name), k % 3 == 2)
    for k, name in enumerate(sparse_names(COLLECTION)[::3])
] + [(make.__name__, d, make, make is sensor_network) for make, d in OWN.items()]
SUITE = Suite([
    Group("signed", cases(PROBLEMS, 6, EXACT), 1, 1),
    Group("squared", cases(PROBLEMS, 6, EXACT, squared=True), 1, 1),
    Group("noisy", cases(PROBLEMS, 6, NOISY, 1e-3, noise=0.01), 1),
])  # fmt: skip
