"""What short studies rely on: pruned trials, sources, and the choice of a sampler."""

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from optuna_janus import JanusMooCmixSampler, JanusSampler, MetaLearnTPESampler
from tests.problems import origins, point, run, source, trials, two_objectives, value_only

PRUNERS = {
    "median": optuna.pruners.MedianPruner,
    "Hyperband": lambda: optuna.pruners.HyperbandPruner(1, 9),
    "Wilcoxon": optuna.pruners.WilcoxonPruner,
}


@pytest.mark.parametrize("pruner", PRUNERS)
def test_the_reports_of_pruned_trials_steer_the_search(pruner):
    def objective(trial):
        value, steps = value_only(trial), np.arange(1, 10)
        curve = value * (1 + 1 / steps)
        for step, reported in zip(steps.tolist(), curve.tolist(), strict=True):
            trial.report(reported, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return curve.mean() if pruner == "Wilcoxon" else curve[-1]

    def next_point(factor):
        """After the same trials, but with the pruned ones' reports this much worse."""
        copy = optuna.create_study(sampler=MetaLearnTPESampler(seed=0))
        for trial in study.trials:
            if trial.state == TrialState.PRUNED:
                reports = trial.intermediate_values
                trial.intermediate_values = {step: factor * v for step, v in reports.items()}
            copy.add_trial(trial)
        return point(copy.ask()).tolist()

    sampler = optuna.samplers.RandomSampler(0)
    study = run(sampler, objective, 30, pruner=PRUNERS[pruner](), study_name="fixed brackets")
    assert sum(trial.state == TrialState.PRUNED for trial in trials(study)) > 5
    assert next_point(1) == next_point(1) != next_point(5)


def test_on_one_objective_the_sampler_for_several_warns_once():
    with pytest.warns(UserWarning, match="JanusSampler") as caught:
        run(JanusMooCmixSampler(seed=0), value_only, 12)
    assert sum("one objective" in str(warning.message) for warning in caught) == 1


def test_a_source_of_bare_values_opens_a_study_of_janus_sampler():
    warm = run(JanusSampler(seed=0, source_studies=[source(0.1)]), value_only, 5)
    assert origins(warm)[0] == "opening"
    assert warm.trials[0].value < np.quantile([trial.value for trial in trials(source())], 0.1)


def test_a_source_opens_a_study_of_several_objectives():
    directions = ["minimize"] * 2
    earlier = run(optuna.samplers.RandomSampler(0), two_objectives, 60, directions=directions)
    sampler = JanusMooCmixSampler(seed=0, source_studies=[earlier])
    found = origins(run(sampler, two_objectives, 10, directions=directions))
    assert found[0] == "opening"
    assert "transfer" in found
