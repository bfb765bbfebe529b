"""Rainfall-runoff models against gauged rivers. Both records are spotpy's examples (MIT)."""

import functools
from pathlib import Path

import numpy as np
import spotpy
from scipy.signal import lfilter
from spotpy.examples.hymod_python.hymod import hymod

from benchmarks.problems.errors import LOG, Box, Errors, Fit

EXAMPLES = Path(spotpy.__file__).parent / "examples"
WARM_UP_DAYS = 366
DAYS = WARM_UP_DAYS + 365
HYMOD_AREA_KM2, FULDA_AREA_KM2 = 1.783, 2976.41


def _columns(file, delimiter, header_lines, columns):
    lines = (EXAMPLES / file).read_text(encoding="utf-8").splitlines()[header_lines:]
    return np.genfromtxt(lines[:DAYS], delimiter=delimiter, usecols=columns).T


@functools.cache
def hymod_kge():
    """spotpy's HYMOD, judged by one minus the Kling-Gupta efficiency."""
    rain, demand, litres = _columns("hymod_python/hymod_input.csv", ";", 1, (1, 2, 3))
    rain, demand = rain.tolist(), demand.tolist()
    gauged = litres[WARM_UP_DAYS:] * 0.0864 / HYMOD_AREA_KM2

    def kling_gupta(residuals):
        modelled = gauged + residuals
        correlation = np.corrcoef(modelled, gauged)[0, 1]
        spread, volume = modelled.std() / gauged.std(), modelled.sum() / gauged.sum()
        return 1 - np.array([correlation, spread, volume])

    def simulate(x):
        return Errors(hymod(rain, demand, *x.tolist())[WARM_UP_DAYS:] - gauged, score=kling_gupta)

    ranges = {
        "capacity": (5, 2000, LOG), "unevenness": (0.02, 5, LOG), "quick_share": (0.01, 0.99),
        "slow_rate": (1e-4, 0.2, LOG), "quick_rate": (0.1, 0.99),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)


def _recharge(weather, freezing, melt_rate, capacity, shape, evaporation):
    snow, soil, recharge = 0.0, capacity / 2, []
    for temperature, precipitation in weather:
        if temperature < freezing:
            snow, water = snow + precipitation, 0.0
        else:
            melt = min(snow, melt_rate * (temperature - freezing))
            snow, water = snow - melt, precipitation + melt
        wetness = min(soil / capacity, 1.0)
        recharge.append(water * wetness**shape)
        soil += water - recharge[-1] - evaporation * max(temperature, 0.0) * wetness
        soil = max(soil, 0.0)
    return np.array(recharge)


def _reservoir(inflow, rate):
    return lfilter([rate], [1, rate - 1], inflow)


@functools.cache
def snow_likelihood():
    """Snow, soil and reservoirs for the Fulda. Thresholds give kinks; σ grows with the flow."""
    temperature, precipitation, discharge = _columns(
        "cmf_data/fulda_climate.csv", ",", 2, (3, 4, 5)
    )
    weather = list(zip(temperature.tolist(), precipitation.tolist(), strict=True))
    gauged = discharge[WARM_UP_DAYS:] * 86.4 / FULDA_AREA_KM2

    def simulate(x):
        *soil, percolation, quick, slow, channel, base_noise, relative_noise = x.tolist()
        recharge = _recharge(weather, *soil)
        deep = np.minimum(recharge, percolation)
        runoff = _reservoir(recharge - deep, quick) + _reservoir(deep, slow)
        flow = _reservoir(_reservoir(runoff, channel), channel)[WARM_UP_DAYS:]
        return Errors(flow - gauged, base_noise + relative_noise * flow, least_sigma=0.01)

    ranges = {
        "freezing": (-4, 4), "melt_rate": (0.3, 20, LOG), "capacity": (20, 2000, LOG),
        "shape": (0.3, 10, LOG), "evaporation": (0.02, 2, LOG), "percolation": (0.05, 20, LOG),
        "quick_rate": (0.02, 1, LOG), "slow_rate": (3e-4, 0.1, LOG), "channel_rate": (0.1, 1),
        "base_noise": (0.01, 3, LOG), "relative_noise": (0.01, 3, LOG),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)
