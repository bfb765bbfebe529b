"""The problems with several objectives, by name, and whether each is set aside."""

FRONTS = dict.fromkeys((
    "zdt1", "zdt2", "zdt3", "zdt4", "zdt6", "dtlz1", "dtlz2", "dtlz4", "dtlz7", "wfg4", "wfg9",
    "biobj5", "biobj15", "biobj21", "biobj47", "osy",
), False) | dict.fromkeys((
    "kursawe", "welded_beam", "dtlz2_5", "dtlz5_6", "wfg6", "biobj28", "biobj35", "biobj54",
), True)  # fmt: skip
DESIGNS = dict.fromkeys((
    "truss2d", "carside", "i_beam", "stepped_cantilever",
    "four_bar_truss", "dichroic_coating", "heat_sink", "pid_controller",
), False) | dict.fromkeys((
    "welded_beam", "pressure_vessel", "vibration_absorbers", "antenna_array",
), True)  # fmt: skip
