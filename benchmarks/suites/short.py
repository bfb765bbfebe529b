"""The budgets that most studies have: our trials to a peer's results after 20, 40 and 60."""

from dataclasses import replace
from functools import partial

from benchmarks import reference
from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems import learning_curves, tuning
from benchmarks.problems.catalogue import DESIGNS
from benchmarks.problems.designs import design
from benchmarks.problems.functions import LOG_FLOOR, bbob
from benchmarks.problems.tables import tabular
from benchmarks.runners import fronts, tasks

BUDGET, TARGETS = 120, thirds(60)
MIXED = ("TPESampler", "TPESampler, 5 to start", "GPSampler")
NUMERIC = (*MIXED, "COBYQA 0.1", "COBYQA 0.3")
SLOW = {"GPSampler": 4}  # not on the functions, where each seed is another instance
ASIDE = True
BOXES = reference.load("boxes")


def task(name, problem, peers, set_aside=False, measure=TARGETS, **options):
    run = partial(tasks.run, problem=problem, **options)
    return Case(name, run, BUDGET, measure, peers, set_aside)


def live(build, dataset, *rest):
    return task(f"{build.__name__}, {dataset}", partial(tuning.validated, build, dataset), *rest)


def function(number):
    d = (3, 6, 10)[(number + number // 3) % 3]  # so that those set aside have every size too
    problem, measure = partial(bbob, number, d), thirds(60, LOG_FLOOR)
    return task(f"f{number}, d = {d}", problem, NUMERIC, number % 3 == 0, measure)


def pruned(model, dataset, set_aside=False):
    problem = partial(learning_curves.reporting, model, dataset, tasks.EPOCHS)
    return [
        task(f"{model.__name__}, {pruner}", problem, MIXED, set_aside, pruner=pruner)
        for pruner in ("median", "Hyperband")
    ]


def engineering(name, set_aside):
    run = partial(fronts.run, problem=partial(design, name), box=BOXES[name])
    return Case(name, run, BUDGET, TARGETS, MIXED, set_aside)


TUNING = [
    task("hpobench, phoneme", partial(tabular, "hpobench", 1), NUMERIC),
    task("hpobench, vehicle", partial(tabular, "hpobench", 2), NUMERIC),
    task("hpolib, parkinsons", partial(tabular, "hpolib", 1), MIXED),
    task("hpolib, protein", partial(tabular, "hpolib", 2), MIXED),
    live(tuning.support_regression, "diabetes", NUMERIC),
    live(tuning.boosted_trees, "friedman", NUMERIC),
    live(tuning.network, "digits", MIXED),
    live(tuning.model_choice, "clusters", MIXED),
    live(tuning.svm, "digits", MIXED, ASIDE),
    live(tuning.histogram_boosting, "cancer", MIXED, ASIDE),
    live(tuning.regression_network, "friedman", MIXED, ASIDE),
    live(tuning.random_features, "clusters", NUMERIC, ASIDE),
]
PRUNED = [
    *pruned(learning_curves.network, "digits"),
    *pruned(learning_curves.stochastic_descent, "friedman"),
    *pruned(learning_curves.softmax_regression, "digits"),
    *pruned(learning_curves.momentum_regressor, "friedman"),
    *pruned(learning_curves.boosting, "friedman", ASIDE),
    *pruned(learning_curves.momentum_classifier, "clusters", ASIDE),
]
DESIGN = [engineering(*entry) for entry in DESIGNS.items()]
SUITE = Suite(
    [
        Group("tuning", TUNING, 8, 4, fewer_seeds=SLOW),
        Group(
            "tuning, on Optuna's samplers",
            [replace(case, peers=MIXED) for case in TUNING],
            8,
            fewer_seeds=SLOW,
        ),
        Group("functions", [function(number) for number in range(1, 25)], 8, 4),
        Group("pruned", PRUNED, 8, 4, fewer_seeds=SLOW),
        Group("pruned, in steps", PRUNED, 8, 4, fewer_seeds=SLOW, unit="steps"),
        Group("design", DESIGN, 8, 4, fewer_seeds={"GPSampler": 3}),
    ],
    shows_cpu=True,
)
