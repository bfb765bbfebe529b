"""Differential equations from PINTS (BSD-3-Clause), with the published data that it carries."""

import functools
import warnings

import numpy as np
from pints import toy
from scipy.integrate import ODEintWarning

from benchmarks.problems.errors import LOG, Box, Errors, Fit, SolveError


def _solve(model, parameters, times):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ODEintWarning)
        try:
            return model.simulate(parameters, times)
        except ODEintWarning as warning:
            raise SolveError(str(warning)) from warning


@functools.cache
def hare_and_lynx():
    """The demo's fit to the Hudson's Bay pelt counts: many basins, and populations that die out."""
    counts = toy.LotkaVolterraModel().suggested_values()

    def simulate(x):
        populations = _solve(toy.LotkaVolterraModel(x[4:]), x[:4], np.arange(21.0))
        if not populations.min() > 1e-6:  # below this the solver's tolerance decides
            raise SolveError("a population died out")
        return Errors(np.log(populations / counts))

    ranges = {
        "hare_growth": (0.05, 5, LOG), "predation": (0.001, 1, LOG), "lynx_death": (0.05, 5, LOG),
        "lynx_growth": (0.001, 1, LOG), "first_hares": (5, 100, LOG), "first_lynxes": (1, 30, LOG),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)


@functools.cache
def cold_likelihood():
    """An outbreak of the common cold on Tristan da Cunha, with a σ for each series."""
    model = toy.SIRModel()
    times, counts = model.suggested_times(), model.suggested_values()

    def simulate(x):
        ill, recovered = (_solve(model, x[:3], times) - counts).T
        sigma = {"ill": x[3], "recovered": x[4]}
        return Errors({"ill": ill, "recovered": recovered}, sigma, least_sigma=0.1)

    ranges = {
        "infection": (1e-4, 1, LOG), "recovery": (0.003, 3, LOG), "susceptible": (10, 1000, LOG),
        "ill_noise": (0.1, 100, LOG), "recovered_noise": (0.1, 100, LOG),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)


@functools.cache
def hes1():
    """Nine measurements of an oscillating messenger RNA."""
    model = toy.Hes1Model()
    times, measured = model.suggested_times(), model.suggested_values()
    ranges = {
        "threshold": (0.1, 30, LOG), "translation": (0.001, 1, LOG), "transport": (0.003, 1, LOG),
        "cooperativity": (1, 15),
    }  # fmt: skip
    return Fit(Box(ranges), lambda x: Errors(np.ravel(_solve(model, x, times)) - measured))


@functools.cache
def goodwin_likelihood():
    """Three species of an oscillator, each with its own σ. The data are simulated."""
    model, times = toy.GoodwinOscillatorModel(), np.linspace(0, 60, 16)
    noise = np.random.default_rng(0).normal(0, [0.003, 0.02, 0.15], (len(times), 3))
    measured = model.simulate(model.suggested_parameters(), times) + noise
    species = "messenger", "protein", "inhibitor"

    def simulate(x):
        residuals = dict(zip(species, (_solve(model, x[:5], times) - measured).T, strict=True))
        return Errors(residuals, dict(zip(species, x[5:], strict=True)), least_sigma=1e-4)

    ranges = dict.fromkeys(("translation", "activation"), (0.03, 30, LOG))
    ranges |= {f"{name}_decay": (0.003, 10, LOG) for name in species}
    ranges |= {f"{name}_noise": (1e-4, 10, LOG) for name in species}
    return Fit(Box(ranges), simulate)


@functools.cache
def potassium_cauchy():
    """Hodgkin and Huxley's potassium current. The data are simulated, with a tenth outliers."""
    model, rng = toy.HodgkinHuxleyIKModel(), np.random.default_rng(0)
    times = model.suggested_times()[::16]
    noise = rng.normal(0, np.where(rng.random(len(times)) < 0.1, 500, 10))
    measured = model.simulate(model.suggested_parameters(), times) + noise

    def simulate(x):
        return Errors(model.simulate(x, times) - measured, loss="cauchy", scale=25.0)

    ranges = {
        "opening": (1e-4, 3, LOG), "offset": (0.3, 100, LOG), "opening_slope": (1, 300, LOG),
        "closing": (1e-3, 3, LOG), "closing_slope": (5, 500, LOG),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)
