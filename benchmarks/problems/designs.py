"""Engineering designs: three of pymoo's, and textbook physics with numbers of our own.

Each function gives the objectives, and the constraints, which are feasible up to 0.
"""

import numpy as np
from pymoo.core.problem import ElementwiseProblem
from pymoo.problems import get_problem

STEEL = 2e11  # Young's modulus in Pa


def i_beam(height, width, web, flange):
    """Section against deflection, for a 2 m span under loads from two sides."""
    inner = height - 2 * flange
    strong = (width * height**3 - (width - web) * inner**3) / 12
    weak = (2 * flange * width**3 + inner * web**3) / 12
    stress = 3e5 * height / (2 * strong) + 2.5e4 * width / (2 * weak)
    return [2 * width * flange + inner * web, 1e5 / (STEEL * strong)], [stress / 1.6e8 - 1]


def pressure_vessel(shell, head, radius, length):
    """Metal against capacity, for a cylinder with round ends at 2 MPa."""
    metal = 2 * np.pi * radius * length * shell + 4 * np.pi * radius**2 * head
    capacity = np.pi * radius**2 * (length + 4 * radius / 3)
    limits = [radius / (60 * shell) - 1, radius / (120 * head) - 1, (length + 2 * radius) / 6 - 1]
    return [metal, -capacity], limits


def stepped_cantilever(*sizes):
    """Volume against deflection, for five sections of 1 m under 50 kN at the tip."""
    width, height = np.reshape(sizes, (2, 5))
    arm = np.arange(5.0, 0, -1)
    deflection = 5e4 * np.sum((arm**3 - (arm - 1) ** 3) * 4 / (STEEL * width * height**3))
    stress = 6 * 5e4 * arm / (width * height**2)
    return [width @ height, deflection], [stress.max() / 2.5e8 - 1, (height / width).max() / 20 - 1]


def four_bar_truss(*areas):
    """Volume against the displacement of the loaded joint, by virtual work."""
    lengths, forces = np.array([2, 2**0.5, 2**0.5, 1]), np.array([1, 2**0.5, 0.5**0.5, 2])
    return [lengths @ areas, np.sum(forces**2 * lengths / areas)], []


def vibration_absorbers(*settings):
    """Two tuned masses on a resonant structure: its peak response, their stroke, their mass."""
    mass, tuning, damping = np.reshape(settings, (3, 2, 1))
    frequency = np.linspace(0.5, 1.5, 200)
    link = tuning**2 + 2j * damping * tuning * frequency
    follows = link / (link - frequency**2)
    response = 1 / (1 + 0.02j * frequency - frequency**2 * (1 + np.sum(mass * follows, axis=0)))
    return [np.abs(response).max(), np.abs(response * (follows - 1)).max(), mass.sum()], []


def dichroic_coating(*thicknesses):
    """Alternating layers on glass, to pass blue light and reflect red; in nm."""
    nm = np.r_[np.linspace(430, 500, 12), np.linspace(600, 700, 12)]
    admittance = 1.52
    for thickness, index in zip(thicknesses, (2.3, 1.38, 2.3, 1.38, 2.3), strict=True):
        turn = 1j * np.tan(2 * np.pi * index * thickness / nm)
        admittance = (admittance + index * turn) / (1 + admittance / index * turn)
    blue, red = np.split(np.abs((1 - admittance) / (1 + admittance)) ** 2, 2)
    return [blue.mean(), 1 - red.mean()], []


def antenna_array(*settings):
    """Four pairs of elements: the highest side lobe in dB against the width of the beam."""
    gaps, currents = np.reshape(settings, (2, 4))
    positions, sines = np.cumsum(gaps) - gaps[0] / 2, np.linspace(0, 1, 400)
    power = (np.cos(2 * np.pi * np.outer(sines, positions)) @ currents / currents.sum()) ** 2
    first_null = np.argmax(np.append(np.diff(power) > 0, True))
    return [10 * np.log10(power[first_null:].max() + 1e-5), power[:first_null].sum() / 400], []


def heat_sink(height, thickness, gap, length, speed):
    """Aluminium fins on a 10 cm base: thermal resistance, fan power, mass and bulk."""
    fins = 0.1 / (thickness + gap)
    transfer = 3.9 * np.sqrt(speed / length)
    slenderness = height * np.sqrt(2 * transfer / (200 * thickness))
    surface = 2 * fins * height * length * np.tanh(slenderness) / slenderness
    flow = fins * gap * height * speed
    resistance = 1 / (transfer * surface) + 1 / (2400 * flow)
    pressure = 2.2e-4 * length * speed / gap**2 + 0.6 * speed**2
    mass = 2700 * length * (fins * thickness * height + 3e-4)
    return np.log([resistance, flow * pressure, mass, height * length]), []


def pid_controller(gain, integral, derivative, smoothing):
    """Logarithms of the settings, on a slow plant with delay: drift, fragility and noise."""
    s = 1j * np.geomspace(0.003, 100, 200)
    plant = np.exp(-0.3 * s) / ((1 + 5 * s) * (1 + s))
    control = 10**gain * (1 + 10**-integral / s + 10**derivative * s / (1 + 10**smoothing * s))
    distance = 1 + plant * control
    if abs(np.unwrap(np.angle(distance))[-1]) > np.pi:  # Nyquist's criterion: unstable
        return [3.0, 3.0, 3.0], []
    peaks = [np.abs(plant / (distance * s)), np.abs(1 / distance), np.abs(control / distance)]
    return np.log10(np.max(peaks, axis=1)), []


OWN = {
    function.__name__: (function, ranges)
    for function, ranges in (
        (i_beam, [(0.11, 0.8), (0.1, 0.5), (0.009, 0.05), (0.009, 0.05)]),
        (pressure_vessel, [(0.002, 0.04), (0.002, 0.04), (0.25, 1.5), (0.25, 5)]),
        (stepped_cantilever, [(0.015, 0.08)] * 5 + [(0.2, 0.65)] * 5),
        (four_bar_truss, [(0.3, 3)] * 4),
        (vibration_absorbers, [(0.005, 0.1)] * 2 + [(0.6, 1.5)] * 2 + [(0.01, 0.6)] * 2),
        (dichroic_coating, [(10, 200)] * 5),
        (antenna_array, [(0.25, 1)] * 4 + [(0.1, 1)] * 4),
        (heat_sink, [(0.01, 0.08), (3e-4, 3e-3), (1e-3, 8e-3), (0.03, 0.2), (0.5, 8)]),
        (pid_controller, [(-1, 1.3), (0, 1.5), (-1.5, 0.5), (-2, 0)]),
    )
}


class Design(ElementwiseProblem):
    def __init__(self, function, ranges):
        low, high = np.array(ranges, float).T
        objectives, constraints = map(len, function(*(low + high) / 2))
        super().__init__(
            n_var=len(low), n_obj=objectives, n_ieq_constr=constraints, xl=low, xu=high
        )
        self.function = function

    def _evaluate(self, x, out):
        out["F"], constraints = map(np.array, self.function(*x))
        if len(constraints):
            out["G"] = constraints


def design(name):
    return Design(*OWN[name]) if name in OWN else get_problem(name)
