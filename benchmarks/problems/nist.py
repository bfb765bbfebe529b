"""NIST's nonlinear regression problems, read from the copy that refnx carries."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import refnx
from numpy import cos, exp, pi, sin

from benchmarks.problems.errors import LOG, Box, Errors, Fit

FOLDER = Path(refnx.__file__).parent / "analysis" / "tests" / "NIST_STRD"


def rational(x, b):
    degree = len(b) // 2
    return np.polyval(b[degree::-1], x) / np.polyval([*b[:degree:-1], 1], x)


def enso(x, b):
    waves = (12, b[1], b[2]), b[3:6], b[6:9]
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in waves)


def gauss(x, b):
    peaks = sum(a * exp(-(((x - mean) / width) ** 2)) for a, mean, width in (b[2:5], b[5:8]))
    return b[0] * exp(-b[1] * x) + peaks


MODELS = {
    **dict.fromkeys(("Hahn1", "Kirby2", "Thurber"), rational),
    **dict.fromkeys(("Gauss1", "Gauss2", "Gauss3"), gauss),
    **dict.fromkeys(("Chwirut1", "Chwirut2"), lambda x, b: exp(-b[0] * x) / (b[1] + b[2] * x)),
    **dict.fromkeys(("BoxBOD", "Misra1a"), lambda x, b: b[0] * (1 - exp(-b[1] * x))),
    **dict.fromkeys(
        ("Lanczos1", "Lanczos2", "Lanczos3"), lambda x, b: b[::2] @ exp(-np.outer(b[1::2], x))
    ),
    "Bennett5": lambda x, b: b[0] * (b[1] + x) ** (-1 / b[2]),
    "DanWood": lambda x, b: b[0] * x ** b[1],
    "Eckerle4": lambda x, b: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "ENSO": enso,
    "MGH09": lambda x, b: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda x, b: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda x, b: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1b": lambda x, b: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda x, b: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda x, b: b[0] * b[1] * x / (1 + b[1] * x),
    "Rat42": lambda x, b: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda x, b: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
}


@dataclass(frozen=True)
class Regression:
    name: str
    hard_start: np.ndarray
    easy_start: np.ndarray
    solution: np.ndarray
    standard_errors: np.ndarray
    sum_of_squares: float
    y: np.ndarray
    x: np.ndarray

    def residuals(self, b):
        return MODELS[self.name](self.x, b) - self.y


@functools.cache
def certified(name):
    text = (FOLDER / f"{name}.dat").read_text()
    table = np.loadtxt(re.findall(r"^\s*b\d\s*=(.*)$", text, re.MULTILINE))
    best = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
    return Regression(name, *table.T, best, *np.loadtxt(text.splitlines()[60:]).T)


def _calibration(name, ranges, **loss):
    box = Box({f"b{i}": bounds for i, bounds in enumerate(ranges, start=1)})
    return Fit(box, lambda b: Errors(certified(name).residuals(b), **loss))


def two_decays():
    """MGH17, whose two exponentials nearly cancel."""
    amplitudes = (0.01, 100, LOG), (0.01, 300, LOG), (-100, 0)
    return _calibration("MGH17", [*amplitudes, (1e-4, 2, LOG), (1e-3, 3, LOG)])


def el_nino():
    """ENSO, with two unknown periods: a basin for every alias."""
    wave = (-10, 15), (-15, 10)
    return _calibration("ENSO", [(0, 50), *wave, (20, 150, LOG), *wave, (13, 60, LOG), *wave])


def mobility_huber():
    """Thurber, a rational function whose poles can fall among the data."""
    numerator = (100, 3e4, LOG), (30, 1e4, LOG), (10, 1e4, LOG), (1, 3e3, LOG)
    denominator = (0.03, 10, LOG), (0.003, 5, LOG), (1e-3, 1, LOG)
    return _calibration("Thurber", [*numerator, *denominator], loss="huber", scale=10.0)
