"""Neutron reflectivity of polymer films on silicon. Simulator and data: refnx (BSD-3-Clause)."""

import functools
from pathlib import Path

import numpy as np
import refnx
from refnx.reflect import reflectivity

from benchmarks.problems.errors import LOG, Box, Errors, Fit

MEASUREMENTS = Path(refnx.__file__).parent / "analysis" / "tests"
SILICON, OXIDE, HEAVY_WATER = 2.07, 3.47, 6.36  # scattering length densities


def _log_misfit(curve, layers, scale, background):
    """``layers`` has a thickness, a density and a roughness for each below the silicon."""
    q, measured = curve[:2]
    slabs = np.insert(np.array([(0, SILICON, 0), *layers], float), 2, 0.0, axis=1)
    return np.log(reflectivity(q, slabs, scale=scale, bkg=background, threads=1) / measured)


@functools.cache
def film_contrasts():
    """One swollen film in three waters, with known errors. Fringes give many basins."""
    files = {"heavy": "e361r.txt", "matched": "e365r.txt", "light": "e366r.txt"}
    curves = {name: np.loadtxt(MEASUREMENTS / file)[::2].T for name, file in files.items()}
    sigma = {name: curve[2] / curve[1] for name, curve in curves.items()}

    def simulate(x):
        oxide, thickness, density, swelling, inner, outer, scale, heavy, matched, light = x[:10]
        residuals = {}
        for name, water, background in zip(curves, (heavy, matched, light), x[10:], strict=True):
            film = density + swelling * (water - density)
            layers = (oxide, OXIDE, 3), (thickness, film, inner), (0, water, outer)
            residuals[name] = _log_misfit(curves[name], layers, scale, background)
        return Errors(residuals, sigma)

    ranges = {
        "oxide": (2, 60), "thickness": (50, 400), "density": (-0.5, 4), "swelling": (0, 0.6),
        "inner_roughness": (1, 20), "outer_roughness": (1, 20), "scale": (0.7, 1.3),
        "heavy": (5.5, 6.5), "matched": (2.5, 4.5), "light": (-0.8, 0.5),
    }  # fmt: skip
    ranges |= {f"{name}_background": (1e-8, 1e-4, LOG) for name in files}
    return Fit(Box(ranges), simulate)


@functools.cache
def film_profile():
    """A film of unknown profile, as twelve slices, under the soft L1 loss."""
    curve = np.loadtxt(MEASUREMENTS / "c_PLP0011859_q.txt")[::4].T

    def simulate(x):
        oxide, thickness, roughness, scale, background, *densities = x
        slices = [(thickness / len(densities), density, roughness) for density in densities]
        layers = (oxide, OXIDE, roughness), *slices, (0, HEAVY_WATER, roughness)
        misfit = _log_misfit(curve, layers, scale, background)
        return Errors(misfit * curve[1] / curve[2], loss="soft_l1", scale=2.0)

    ranges = {
        "oxide": (5, 70), "thickness": (150, 350), "roughness": (1, 12), "scale": (0.6, 1.3),
        "background": (1e-8, 1e-5, LOG),
    }  # fmt: skip
    return Fit(Box(ranges | {f"density{i}": (-0.5, 4) for i in range(12)}), simulate)
