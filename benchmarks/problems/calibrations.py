"""The calibrations, and how close to the best known value a good fit of each must come."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.problems import catchments, films, kinetics, nist, sunlight

LIKELIHOOD = 4.0  # two units of log likelihood


@dataclass(frozen=True)
class Calibration:
    make: Callable
    margin: float | None = None  # None is 5% of the value
    set_aside: bool = False

    def good_fit(self, best):
        return best + (0.05 * best if self.margin is None else self.margin)


CALIBRATIONS = {
    calibration.make.__name__: calibration
    for calibration in (
        Calibration(catchments.hymod_kge, 0.01),
        Calibration(catchments.snow_likelihood, 5 * LIKELIHOOD),  # its kinks leave shallow pits
        Calibration(kinetics.hare_and_lynx),
        Calibration(kinetics.goodwin_likelihood, LIKELIHOOD),
        Calibration(kinetics.potassium_cauchy),
        Calibration(films.film_contrasts, 24.0),  # 5% of its χ²
        Calibration(sunlight.clear_sky_huber, 0.001),  # most of its value is beyond the model
        Calibration(sunlight.absorption_bands),
        Calibration(nist.two_decays),
        Calibration(nist.el_nino),
        Calibration(kinetics.cold_likelihood, LIKELIHOOD, set_aside=True),
        Calibration(kinetics.hes1, set_aside=True),
        Calibration(films.film_profile, set_aside=True),
        Calibration(sunlight.solar_module, set_aside=True),
        Calibration(nist.mobility_huber, set_aside=True),
    )
}
