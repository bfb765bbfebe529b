"""The mathematics against closed forms."""

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.stats import norm

from optuna_janus.data.arrays import Cholesky, eigenpair, reflect
from optuna_janus.data.cube import Cube
from optuna_janus.data.front import Front, protrusion
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.failures import failure_risk, separating_wall
from optuna_janus.models.gp import GaussianProcess, Warp, fit_settings, prior_of
from optuna_janus.models.improvement import Volume, log_expected_improvement
from optuna_janus.models.inference import explaining_norm, fit_weights
from optuna_janus.models.loss import ABSOLUTE, SQUARES, WORST_CASE
from optuna_janus.models.metric import Metric
from optuna_janus.models.quadratic import VALUE_CURVATURE, Design, Quadratic, Smoothing
from optuna_janus.models.signs import misfit_matrix, smoothest_signs
from optuna_janus.models.trust_region import (
    bounded_step,
    least_squares_spectrum,
    quadratic_spectrum,
)
from optuna_janus.search.cma.pycma import Cma
from optuna_janus.search.transfer.prior import overlap

seeds = st.integers(0, 10**6)
EXACT = Smoothing(bend=5, roughness=0)
UNBOUNDED = np.full(3, -np.inf), np.full(3, np.inf)


def unit_cube(d):
    return Cube(np.zeros(d), np.ones(d), np.zeros(d), np.zeros(d, bool), np.zeros(d, bool))


def fitted(offsets, function, smoothing=EXACT):
    design = Design(offsets, VALUE_CURVATURE)
    outputs = function(np.vstack([0 * offsets[0], offsets]))[:, None]
    return Quadratic(design, outputs, smoothing, Cholesky(design.kernel(smoothing)))


@given(seeds, st.sampled_from([1e-7, 1e-3, 0.1]))
def test_regression_recovers_a_quadratic_at_any_scale(seed, scale):
    rng = np.random.default_rng(seed)
    gradient, root = rng.standard_normal(3), rng.standard_normal((3, 3))
    hessian = (root + root.T) / scale

    def function(v):
        return v @ gradient + np.einsum("ni,ij,nj->n", v, hessian, v) / 2

    model, probe = fitted(scale * rng.standard_normal((25, 3)), function), np.full(3, scale)
    np.testing.assert_allclose(model.slopes[0], gradient, atol=1e-5)
    np.testing.assert_allclose(model.hessian(0) * scale, hessian * scale, atol=1e-4)
    np.testing.assert_allclose(model.hessian_diagonals()[0], model.hessian(0).diagonal())
    np.testing.assert_allclose(model.jacobian(probe)[0], gradient + hessian @ probe, atol=1e-4)


def test_likelihood_finds_noise_only_where_there_is_some():
    rng = np.random.default_rng(0)
    offsets = 0.1 * rng.standard_normal((60, 3))
    design, clean = Design(offsets, VALUE_CURVATURE), offsets @ np.ones((3, 5))
    noisy = clean + 0.02 * rng.standard_normal(clean.shape)
    assert design.choose(Smoothing().and_neighbours(), clean)[0].noise == 0
    assert design.choose(Smoothing().and_neighbours(), noisy)[0].noise > 0


@given(seeds)
def test_step_inside_the_ball_is_the_least_squares_solution(seed):
    rng = np.random.default_rng(seed)
    jacobian, r = rng.standard_normal((8, 3)), 1e-3 * rng.standard_normal(8)
    step = bounded_step(least_squares_spectrum(jacobian, r), *UNBOUNDED)
    np.testing.assert_allclose(step, np.linalg.lstsq(jacobian, -r, rcond=None)[0], atol=1e-12)


def test_damped_step_has_the_levenberg_marquardt_form():
    rng = np.random.default_rng(0)
    jacobian, r = rng.standard_normal((8, 3)), 0.1 * rng.standard_normal(8)
    normal = jacobian.T @ jacobian
    expected = -np.linalg.solve(normal + 2 * np.trace(normal) / 3 * np.eye(3), jacobian.T @ r)
    step = bounded_step(least_squares_spectrum(jacobian, r), *UNBOUNDED, damping=2)
    np.testing.assert_allclose(step, expected)


@given(seeds)
def test_step_on_the_ball_satisfies_the_optimality_condition(seed):
    rng = np.random.default_rng(seed)
    gradient, hessian = rng.standard_normal(3), np.diag([-1.0, 0.5, 2.0])
    step = bounded_step(quadratic_spectrum(gradient, hessian), *UNBOUNDED)
    multipliers = -(gradient + hessian @ step) / step
    assert np.linalg.norm(step) == pytest.approx(1, abs=0.021)
    assert multipliers == pytest.approx(np.full(3, multipliers[0]), rel=1e-6)
    assert multipliers[0] >= 1 - 1e-9


def test_step_against_a_bound_matches_scipy():
    jacobian, r = np.array([[2.0, 1, 0], [0, 1, 1], [1, 0, 3]]), np.array([-0.5, 0.1, -0.1])
    low, high = np.full(3, -1.0), np.array([0.1, 1, 1])
    expected = lsq_linear(jacobian, -r, (low, high), method="bvls").x
    assert expected[0] == 0.1
    np.testing.assert_allclose(
        bounded_step(least_squares_spectrum(jacobian, r), low, high), expected
    )


@given(seeds, st.integers(1, 7))
def test_metric_is_the_damped_inverse_with_unit_trace(seed, rows):
    factor = np.random.default_rng(seed).standard_normal((rows, 5))
    normal = factor.T @ factor
    expected = np.linalg.inv(normal / np.trace(normal) * 5 + 0.3 * np.eye(5))
    covariance = Metric.from_factor(factor, 0.3).covariance()
    np.testing.assert_allclose(covariance, expected / np.trace(expected), atol=1e-12)


def test_signs_of_a_line_are_restored():
    offsets = np.array([[0.1], [0.2], [0.3], [0.5], [0.6], [0.7]])
    truth = np.array([0.4, 0.3, 0.2, 0.1, -0.1, -0.2, -0.3])[:, None]
    design = Design(offsets, VALUE_CURVATURE)
    misfit = misfit_matrix(design, Cholesky(design.kernel(Smoothing())))
    np.testing.assert_array_equal(smoothest_signs(abs(truth), misfit, np.arange(7)[::-1]), truth)


def test_link_finds_the_norm_and_the_weights():
    rng = np.random.default_rng(0)
    offsets = np.vstack([np.zeros(3), 0.2 * rng.standard_normal((40, 3))])
    s, weights = np.sin(4 * offsets @ rng.standard_normal((3, 5)) + 1), np.array([1, 5, 0.2, 2, 9])
    assert explaining_norm(s, np.sqrt(np.mean(s * s, axis=1))) is SQUARES
    assert explaining_norm(s, abs(s).max(axis=1)) is WORST_CASE
    assert explaining_norm(s, abs(s).mean(axis=1)) is ABSOLUTE
    values, design = s * s @ weights, Design(offsets[1:], VALUE_CURVATURE)
    assert explaining_norm(s, values) is None
    weighting = fit_weights(design, s, values - values[0], values[0])
    assert weighting.exact
    np.testing.assert_allclose(weighting.weights, weights, rtol=1e-4)
    assert fit_weights(design, s, (offsets**2).sum(axis=1), 1.0) is None


def test_a_far_elite_moves_the_host_no_farther_than_kappa_allows():
    moves = []
    for kappa in (0.5, 2.0):
        host = Cma(np.full(4, 0.5), 0.001, {"popsize": 8})
        points, elite = np.full((8, 4), 0.5), np.arange(8) == 0
        points[0] += 0.4
        host.tell(points, elite, elite, kappa)
        moves.append(np.linalg.norm(host.mean - 0.5) / 0.001)
        assert moves[-1] < kappa * 2
    assert moves[1] == pytest.approx(4 * moves[0])


def test_failures_are_outvoted_or_walled_off():
    points = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    failed = points[:, 1] > 0.4
    normal, height = separating_wall(points, failed)
    assert normal[1] > 0.98
    assert (points[~failed] @ normal <= height).all()
    within, outside = failure_risk(points, failed, np.array([[0, 0.9, 0], [0, -0.5, 0]]))
    assert outside == 0 < 0.5 < within
    assert failure_risk(points, np.arange(80) % 40 == 3, points[3:4])[0] < 0.5


@given(seeds, st.integers(1, 6))
def test_front_keeps_exactly_the_non_dominated_rows(seed, n_objectives):
    values, front = np.random.default_rng(seed).random((40, n_objectives)), Front(n_objectives)
    for row, value in enumerate(values):
        front.add(row, value, 0.0)
    expected = [i for i, v in enumerate(values) if not (values < v).all(axis=1).any()]
    assert front.rows.tolist() == expected
    assert protrusion(front.values - 0.01, front.values).min() >= 0.01 - 1e-12


def test_rays_estimate_the_hypervolume():
    front = np.array([[0, 1], [0.2, 0.5], [0.6, 0.1], [1, 0.0]])
    volumes = [Volume.around(np.zeros(2), np.ones(2), np.random.default_rng(k)) for k in range(50)]
    estimate = np.pi / 4 * np.mean([volume.reach(front).max(axis=0) ** 2 for volume in volumes])
    assert estimate == pytest.approx(moocore.hypervolume(front, ref=1.4), rel=0.01)


@given(seeds, st.sampled_from([np.inf, 1.0, 0.04]))
def test_a_warp_standardises_and_inverts(seed, offset):
    y = np.random.default_rng(seed).lognormal(0, 2, 20)
    warp, others = Warp.of(y, offset), np.append(y, y.min() - 1)
    assert (warp(y).mean(), warp(y).std()) == pytest.approx((0, 1), abs=1e-9)
    assert warp.invert(warp(others)) == pytest.approx(others)


def test_expected_improvement_and_overlap_have_their_closed_forms():
    means = np.array([-1.0, 0.0, 3.0])
    t = -means / 2
    expected = 2 * (t * norm.cdf(t) + norm.pdf(t))
    np.testing.assert_allclose(
        np.exp(log_expected_improvement(means, np.full(3, 2.0), 0)), expected
    )
    assert overlap(np.array([0.5, 0.5, 0]), np.array([0, 0.5, 0.5])) == pytest.approx(1 / 3)


def test_gp_finds_the_parameter_that_matters():
    inputs, embedding = np.random.default_rng(0).random((60, 3)), Embedding(unit_cube(3))
    z, features = np.sin(6 * inputs[:, 1]), np.empty((60, 0))
    prior = prior_of(embedding)
    settings = fit_settings(embedding, inputs, z, features, prior, prior[0])
    assert settings[1] > max(settings[0], settings[2]) + 3
    model = GaussianProcess(embedding, inputs, z, features, settings)
    assert model.predict(np.full((1, 3), 0.4), features[:1])[0] == pytest.approx(
        np.sin(2.4), abs=0.02
    )


def test_the_top_eigenpair_of_a_tight_cluster():
    for seed in range(200):
        basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((30, 3)))[0]
        projection = np.eye(30) - basis @ basis.T
        value, vector = eigenpair(projection, 29)
        assert value == pytest.approx(1)
        assert projection @ vector == pytest.approx(vector)


def test_reflection_folds_at_the_faces():
    assert reflect(np.array([-0.25, 0.3, 1.25, 2.5])).tolist() == [0.25, 0.3, 0.75, 0.5]
