"""The documented effects of JanusSampler's arguments on its models and on CMA-ES."""

import numpy as np
import pytest

from optuna_janus import JanusSampler, set_residuals
from optuna_janus.data.archive import Archive
from optuna_janus.data.cube import Cube
from optuna_janus.models.local import FitOptions, fit_local
from optuna_janus.models.neighbours import window_around
from optuna_janus.search.cma.cmix import Cmix
from optuna_janus.search.cma.pycma import LEGAL_OPTIONS, Cma
from tests.problems import origins, params, point, run, trials, value_only

CURVATURE = np.array([[30.0, 4, 0], [4, 2, 0], [0, 0, 0.3]])


def bowl_model(transform=lambda value: value, **options):
    archive = Archive(Cube.continuous(3))
    for x in np.random.default_rng(0).uniform(-0.1, 0.1, (30, 3)):
        archive.append(0.5 + x, [transform(x @ CURVATURE @ x)])
    window = window_around(archive, len(archive), archive.leader(), 30, 0.1)
    return archive, fit_local(archive, window, FitOptions(**options))[0]


def hessian(**options):
    model = bowl_model(**options)[1]
    return model.unit * model.regression.hessian(0)


def test_each_surrogate_has_the_curvature_that_it_names():
    assert not hessian(surrogate="linear").any()
    diagonal = hessian(surrogate="diag_quadratic")
    assert np.count_nonzero(diagonal) == np.count_nonzero(diagonal.diagonal()) == 3
    assert hessian(surrogate="quadratic") == pytest.approx(2 * CURVATURE, abs=1.5)
    for k in (1, 2):
        assert np.linalg.matrix_rank(hessian(surrogate="pca_quadratic", pca_k=k), 1e-9) == k
    assert np.linalg.matrix_rank(hessian(surrogate="diag_pca_quadratic", pca_k=1)) == 3


def test_a_model_of_ranks_ignores_a_monotone_transform():
    plain, cubed = hessian(target="rank"), hessian(target="rank", transform=lambda value: value**3)
    assert plain / plain[0, 0] == pytest.approx(cubed / cubed[0, 0])


def linear(trial):
    return set_residuals(trial, point(trial, 3) - 0.1)


def first_step(**options):
    study = run(JanusSampler(seed=0, x0={"x0": 0}, **options), linear, 5)
    assert origins(study)[-1] == "step"
    return trials(study)[-1].value


def test_damping_and_ridge_hold_back_a_step_that_would_be_exact():
    assert first_step() < 1e-6
    assert 1e-4 < first_step(gn_lambda=1.0) < first_step(gn_lambda=10.0)
    assert first_step(gn_ridge=1.0) > 1e-4


def cmix_draws(**arguments):
    """Their offsets from the host's mean, in its deviations, and the best trial's offset."""
    options = JanusSampler(cmix_mode="candidates", **arguments)._options.cmix
    (archive, model), cma = bowl_model(), Cma(np.full(3, 0.6), 0.01, {"popsize": 3000})
    cmix = Cmix(options)
    cmix.refresh(model, cma, trust=1.0)
    draws = cmix.draw(cma, archive, np.full(3, 0.3), np.random.default_rng(0))
    return (draws - 0.6) / 0.01, (archive.points[archive.leader()] - 0.6) / 0.01


def test_cmix_draws_are_centred_as_asked():
    for centre, expected in [("mean", 0), ("elite", -30), ("best", cmix_draws()[1])]:
        draws, _ = cmix_draws(cmix_candidate_center=centre)
        assert draws.mean(axis=0) == pytest.approx(expected + np.zeros(3), abs=0.2)


def test_the_metric_widens_flat_directions_by_its_weight_and_damping():
    def flatness(**arguments):
        variances = cmix_draws(**arguments)[0].var(axis=0)
        assert variances.sum() == pytest.approx(3, rel=0.15)
        return variances[2] / variances[0]

    blend = flatness(cmix_candidate_cov="blend", cmix_w=0.5)
    assert flatness(cmix_candidate_cov="host") == pytest.approx(1, rel=0.15)
    assert flatness(cmix_lambda=1e4) == pytest.approx(1, rel=0.15)
    assert 1.3 < blend < flatness() < flatness(cmix_lambda=0.01)


def test_each_of_n_jobs_states_has_its_own_generations():
    sampler = JanusSampler(seed=0, n_jobs=2, cma_opts={"popsize": 6}, fuse_start=10**6)
    notes = [trial.system_attrs["janus"] for trial in trials(run(sampler, value_only, 50))]
    for state in (0, 1):
        assert [note.get("generation") for note in notes[state::2]].count(1) == 6


CMA_VALUES = {
    "popsize": 9, "popsize_factor": 2, "CMA_active": False, "CMA_active_injected": 0.5,
    "CMA_cmean": 0.5, "CMA_const_trace": True, "CMA_diagonal": 3, "CMA_diagonal_decoding": 1,
    "CMA_mu": 2, "CMA_on": 0, "CMA_rankmu": 0.5, "CMA_rankone": 0.5,
    "CMA_recombination_weights": [3, 2, 1, 0, 0, -1, -2, -3], "CMA_stds": [1, 2, 1, 0.5],
    "CSA_clip_length_value": [-1, 1], "CSA_damp_mueff_exponent": 1, "CSA_dampfac": 2,
    "CSA_squared": True, "maxfevals": 30, "maxiter": 4, "maxstd": 0.1, "minstd": 1e-3,
    "tolconditioncov": 2, "tolfacupx": 1.5, "tolupsigma": 1.1, "tolx": 0.05, "verb_disp": 0,
    "verb_log": 0, "verbose": -8,
}  # fmt: skip


@pytest.mark.parametrize("key", LEGAL_OPTIONS)
def test_every_legal_cma_option_runs_and_replays(key, tmp_path, monkeypatch):
    def sampler():
        return JanusSampler(seed=0, cma_opts={key: CMA_VALUES[key]}, fuse_every=1)

    monkeypatch.chdir(tmp_path)
    whole, resumed = run(sampler(), value_only, 70), run(sampler(), value_only, 50)
    resumed.sampler = sampler()
    resumed.optimize(value_only, 20)
    assert params(resumed) == params(whole)
    assert whole.best_value < trials(whole)[0].value
    assert not list(tmp_path.iterdir())


def test_by_default_the_metric_teaches_the_host_an_ill_conditioned_valley():
    matrix = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    matrix *= np.geomspace(1, 1e3, 10)[:, None]

    def objective(trial):
        return set_residuals(trial, matrix @ np.tanh(point(trial, 10) - 0.3))

    def log_loss(**options):
        samplers = (JanusSampler(seed=seed, fuse_start=10**9, **options) for seed in range(3))
        return np.mean([np.log10(run(s, objective, 600).best_value) for s in samplers])

    assert log_loss() < log_loss(cmix_mode="portfolio") - 0.5
