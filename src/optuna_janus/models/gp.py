"""A small Gaussian process with one relevance per parameter.

    z ~ N(0, amplitude · Matérn-5/2 + 1 + F Fᵀ + noise · I)

F holds optional linear features. The settings are the logarithms of the relevances (inverse
squared length scales), the amplitude and the noise.
"""

import numpy as np

from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths, squared_distances
from optuna_janus.models.embedding import Embedding

LEAST_NOISE = 1e-8


def matern(squared: Array) -> Array:
    r = np.sqrt(5 * squared)
    return (1 + r + 5 / 3 * squared) * np.exp(-r)


def compress(values: Array) -> Array:
    """Flatten the bad tail, which says little about the optimum, then standardise."""
    gaps = values - values.min()
    gaps = gaps / (gaps.max() + TINY)
    z = np.log1p(gaps / (gaps.mean() + TINY))
    z -= z.mean()
    return z / (np.sqrt(z @ z / len(z)) + TINY)


def default_settings(embedding: Embedding) -> Array:
    return np.r_[np.where(embedding.categorical, -1.0, 1.0), 0, -3]


def fit_settings(
    embedding: Embedding, inputs: Array, z: Array, features: Array, iterations: int
) -> Array:
    """The most probable settings, under a log-normal prior around the default ones."""
    from scipy.optimize import minimize

    prior = default_settings(embedding)
    d, n = len(prior) - 2, len(z)
    spreads = np.r_[np.full(d, 1.2), 1.2, 2.5]
    fixed = 1 + features @ features.T

    def loss(settings: Array) -> tuple[float, Array]:
        *_, amplitude, noise = values = np.exp(settings)
        scaled = inputs * np.sqrt(values[:d])[embedding.axis]
        squared = squared_distances(scaled, scaled)
        r = np.sqrt(5 * squared)
        decay = amplitude * np.exp(-r)
        slope = (1 + r) * decay
        smooth = slope + 5 / 3 * squared * decay
        kernel = smooth + fixed
        kernel.flat[:: n + 1] += noise + LEAST_NOISE
        factor = Cholesky(kernel)
        root = factor.inverse_root()
        inverse = root.T @ root
        dual = inverse @ z
        excess = inverse - dual[:, None] * dual  # twice the derivative by the kernel matrix
        pull = excess * slope
        by_column = pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0)
        by_axis = -5 / 3 * np.bincount(embedding.axis, by_column, d)
        gradient = np.append(by_axis, [np.vdot(excess, smooth), excess.trace() * noise])
        surprise = (settings - prior) / spreads
        value = z @ dual + factor.log_determinant() + surprise @ surprise
        return value / 2, gradient / 2 + surprise / spreads

    bounds = [(-7, 7)] * d + [(-5, 6), (-18, 1)]
    options = {"maxiter": iterations, "ftol": 1e-3}
    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


class GaussianProcess:
    """Rows of ``inputs`` beyond ``len(z)`` are running trials: they only lower the variance."""

    def __init__(
        self, embedding: Embedding, inputs: Array, z: Array, features: Array, settings: Array
    ) -> None:
        values = np.exp(settings)
        self.amplitude, self.scales = float(values[-2]), np.sqrt(values[:-2])[embedding.axis]
        self.scaled, self._features = inputs * self.scales, features
        kernel = self._covariance(inputs, features)
        kernel.flat[:: len(kernel) + 1] += values[-1] + LEAST_NOISE
        self._noise = values[-1]
        self._root = Cholesky(kernel).inverse_root()
        known = self._root[: len(z), : len(z)]
        self.dual: Array = known.T @ (known @ z)

    def _covariance(self, inputs: Array, features: Array) -> Array:
        smooth = matern(squared_distances(inputs * self.scales, self.scaled))
        return self.amplitude * smooth + (features @ self._features.T + 1)

    def predict(self, inputs: Array, features: Array) -> tuple[Array, Array]:
        """Means and standard deviations of new trials: a lucky one improves as much as any."""
        covariance = self._covariance(inputs, features)
        prior = self.amplitude + 1 + lengths(features) ** 2
        variance = prior + self._noise - lengths(covariance @ self._root.T) ** 2
        return covariance[:, : len(self.dual)] @ self.dual, np.sqrt(np.maximum(variance, 1e-12))

    def left_out_errors(self) -> Array:
        return self.dual / lengths(self._root.T) ** 2
