"""Optuna's own cases for samplers."""

import functools

import optuna
import pytest
from optuna.testing import pytest_samplers as cases

from optuna_janus import JanusMooCmixSampler, JanusSampler, MetaLearnTPESampler
from tests.problems import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class TestJanus(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return JanusSampler


class TestJanusMoo(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return functools.partial(JanusMooCmixSampler, population_size=2, cmix_start_trial=1)


class TestMetaLearnTPE(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        def objective(trial):
            return trial.suggest_float("x", -1, 1) ** 2 + trial.suggest_int("y", 0, 5)

        source = run(optuna.samplers.RandomSampler(0), objective, 12)
        return functools.partial(MetaLearnTPESampler, source_studies=[source], n_startup_trials=2)
