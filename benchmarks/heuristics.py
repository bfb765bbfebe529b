"""The samplers' heuristics: the values that switch each off, and the work that should miss it."""

from math import inf

# Suite, group, seeds, and the most trials that a run may take.
NEAR, FAR = ("calibrate", "near", 8, inf), ("calibrate", "far", 6, inf)
LOSSES, NOISY = ("calibrate", "squared", 8, inf), ("calibrate", "noisy", 8, inf)
ROUNDS, TEXTBOOK = ("calibrate", "parallel", 5, inf), ("fit", "signed", 2, 400)
NOISY_TEXTBOOK, WIDE = ("fit", "noisy", 1, 400), ("wide", "d = 40", 12, inf)
TUNING, FUNCTIONS = ("short", "tuning", 6, 80), ("short", "functions", 5, 80)
PRUNED, DESIGN = ("short", "pruned", 5, 80), ("short", "design", 5, 60)
LONG, FRONTS = ("scalar", "bbob", 4, 1000), ("front", "serial", 3, 400)
RELATED, NEGATED = ("transfer", "related", 6, 80), ("transfer", "sample, negated sources", 6, 80)
LOSSES_AGAIN = ("again", "squared losses", 12, inf)
AGAIN = ("again", "five sources", 20, inf), ("again", "a changed simulator", 8, inf)
SIGNED, SQUARED = ("sparse", "signed", 2, 150), ("sparse", "squared", 2, 150)

VECTORS, VALUES = (NEAR, FAR, LOSSES, NOISY, TEXTBOOK), (TUNING, FUNCTIONS, LONG)
NOISE, SHORT = (NOISY, NOISY_TEXTBOOK), (TUNING, FUNCTIONS, PRUNED)
SOURCES = RELATED, NEGATED

# By module: the constants of one heuristic with their neutral values, and where it is tried.
HEURISTICS = {
    "search.schedule": [({"FAINT": 1e-9}, (FAR, *VALUES, FRONTS))],
    "samplers.janus": [
        ({"GREED": 0}, (FAR, *VALUES)),
    ],
    "search.descent.run": [
        ({"COVERAGE_FOR_VALUES": 0.03}, SHORT),
        ({"COVERAGE_IN_NOISE": 0.03}, NOISE),
        ({"FEW_LEFT": 0}, (WIDE,)),
    ],
    "search.descent.progress": [
        ({"AFTER_FAILURE": 0.25}, (FAR, TEXTBOOK)),
        ({"IN_NOISE": 1}, NOISE),
        ({"FULL_PACE": inf}, (WIDE, LONG)),
        ({"HOPELESS": 0}, (FAR, TEXTBOOK, LONG)),
        ({"FOR_VALUES": 2}, VALUES),
        ({"MEASURING": 1}, (ROUNDS, *VALUES)),
    ],
    "search.descent.probes": [
        ({"NEARBY": inf}, (*VECTORS, FUNCTIONS)),
        ({"SHORT_FOR_LOSSES": 1}, (LOSSES, WIDE, LOSSES_AGAIN)),
    ],
    "search.descent.opening": [({"SHORTEST": 1}, (SQUARED,))],
    "models.sparsity": [({"MOST_TERMS": 0}, (SIGNED,)), ({"UNLIKELY": 0}, (SIGNED,))],
    "search.plain.surprise": [({"WINDFALL": 1e99, "STEEPER": 1e99}, (*VECTORS, *SHORT))],
    "search.descent.restarts": [({"LONGEST_TURN": inf}, (LONG,))],
    "search.descent.parallel": [({"VARIATIONS": ()}, (ROUNDS,))],
    "search.cma.proposer": [
        ({"SHARE_WITH_VECTOR": 0}, (FAR, TEXTBOOK, *NOISE)),
    ],
    "search.cma.run": [
        ({"MOST_DOUBLINGS": 0}, (LONG,)),
    ],
    "search.cma.pycma": [({"REDRAWS": 0}, (LONG,))],
    "models.neighbours": [({"CLUSTER": 0}, (*VECTORS, LONG))],
    "models.quadratic": [
        ({"OUTLIER_STEEPNESS": inf}, (*VECTORS, FUNCTIONS)),
        ({"EVIDENCE_FOR_NOISE": 0}, (*VECTORS, NOISY_TEXTBOOK)),
        ({"SCALE_STEP": inf}, VECTORS),
        ({"SCALE_RATE": 0}, (NEAR, TEXTBOOK)),
    ],
    "models.stretch": [({"RATE": 0}, VALUES)],
    "models.trend": [({"TYPICAL_MOVE": 0}, AGAIN)],
    "search.bayes.proposer": [
        ({"PROMISING_PARENTS": 0}, (*SHORT, DESIGN, RELATED)),
        ({"LOCALITY": 0}, (*SHORT, *SOURCES)),
    ],
    "search.bayes.acquisition": [({"OPTIMISM": 0}, (DESIGN,))],
    "search.bayes.evidence": [
        ({"TREND_DEVIATION": 0}, SOURCES),
        ({"FULL_TRUST": 1e-9}, SOURCES),
    ],
    "search.transfer.opening": [({"LEAST_TRUST": 0}, SOURCES)],
    "search.transfer.prior": [({"MOST_EXACT": 0}, SOURCES)],
    "search.front.infill": [
        ({"BORROWING": 0}, (FRONTS,)),
        ({"JUMP_BOUNDS": (0.1, 0.1)}, (FRONTS,)),
    ],
    "data.archive": [({"GAIN_POWER": 1}, (*VALUES, FRONTS))],
}
