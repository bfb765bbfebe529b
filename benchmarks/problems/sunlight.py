"""The atmosphere and a solar module. Simulators and tables: pvlib (BSD-3-Clause)."""

import functools

import numpy as np
from pvlib import pvsystem, spectrum

from benchmarks.problems.errors import LOG, Box, Errors, Fit

BAND_CENTRES = (690, 725, 762, 820, 940, 1130, 1268, 1400, 1870)  # nm, of oxygen and water


@functools.cache
def clear_sky_huber():
    """SPECTRL2 against the ASTM G173 spectra, whose narrow lines are outliers to it."""
    standard = spectrum.get_reference_spectra()

    def simulate(x):
        air_mass, water, ozone, turbidity, exponent, albedo, asymmetry, scattering = x
        sky = spectrum.spectrl2(
            48.2, 11.2, 37, albedo, 101325, air_mass, water, ozone, turbidity, dayofyear=94,
            scattering_albedo_400nm=scattering, alpha=exponent, aerosol_asymmetry_factor=asymmetry,
        )  # fmt: skip
        residuals = {
            name: sky[key].ravel() - np.interp(sky["wavelength"], standard.index, standard[name])
            for name, key in (("direct", "dni"), ("global", "poa_global"))
        }
        return Errors(residuals, loss="huber", scale=0.02)

    ranges = {
        "air_mass": (1, 6, LOG), "water": (0.05, 10, LOG), "ozone": (0.03, 2, LOG),
        "turbidity": (0.003, 3, LOG), "exponent": (0, 3), "albedo": (0, 0.9),
        "asymmetry": (0.3, 0.9), "scattering": (0.5, 1),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)


@functools.cache
def absorption_bands():
    """The transmittance of ASTM G173's direct beam, as haze and nine Gaussian bands."""
    standard = spectrum.get_reference_spectra().loc[600:2000].rolling(5, center=True).mean()
    standard = standard.dropna().iloc[::5]
    nm = standard.index.to_numpy()
    measured = (standard["direct"] / standard["extraterrestrial"]).to_numpy()

    def simulate(x):
        centres, widths, depths = x[3:].reshape(-1, 3).T
        bands = np.exp(-0.5 * ((nm[:, None] - centres) / widths) ** 2) @ depths
        return Errors(x[0] * np.exp(-x[1] * (nm / 1000) ** -x[2] - bands) - measured)

    ranges = {"gain": (0.7, 1.2), "haze": (0.003, 1, LOG), "exponent": (0, 5)}
    for nominal in BAND_CENTRES:
        ranges[f"centre{nominal}"] = 0.965 * nominal, 1.015 * nominal
        ranges[f"width{nominal}"] = 1, 150, LOG
        ranges[f"depth{nominal}"] = 0.01, 100, LOG
    return Fit(Box(ranges), simulate)


@functools.cache
def solar_module():
    """De Soto's diode model against Sandia's characterisation of a module, in twelve weathers."""
    module = pvsystem.retrieve_sam("SandiaMod")["Canadian_Solar_CS5P_220M___2009_"]
    light, heat = (a.ravel() for a in np.meshgrid([100.0, 300, 600, 1000], [10.0, 35, 60]))
    rated = pvsystem.sapm(light, heat, module)
    peak, open_circuit, zero = rated["v_mp"], rated["v_oc"], np.zeros(len(light))
    volts = np.array([zero, open_circuit / 2, peak, (peak + open_circuit) / 2, open_circuit])
    amperes = np.array([rated["i_sc"], rated["i_x"], rated["i_mp"], rated["i_xx"], zero])

    def simulate(x):
        diode = pvsystem.calcparams_desoto(light, heat, *x)
        return Errors((pvsystem.i_from_v(volts, *diode) - amperes) / rated["i_sc"])

    ranges = {
        "warming": (-0.01, 0.02), "ideality": (1, 6), "photocurrent": (1, 20, LOG),
        "saturation": (1e-13, 1e-4, LOG), "shunt": (10, 1e5, LOG), "series": (0.01, 10, LOG),
        "band_gap": (0.6, 1.8),
    }  # fmt: skip
    return Fit(Box(ranges), simulate)
