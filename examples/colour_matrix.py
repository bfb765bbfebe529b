"""A camera's colour matrix: accurate colours against amplified noise.

The measured sensitivities of a Nikon 5100 (National Physical Laboratory) and the ColorChecker
spectra (BabelColor) come from the colour-science package.
"""

import sys

import colour
import matplotlib.pyplot as plt
import numpy as np
import optuna

from optuna_janus import JanusMooCmixSampler, plots, report, set_residuals

N_TRIALS = 300
WAVELENGTHS = np.arange(400, 701, 10)
LIGHT = colour.SDS_ILLUMINANTS["D65"][WAVELENGTHS]
PATCHES = np.array([s[WAVELENGTHS] for s in colour.SDS_COLOURCHECKERS["babel_average"].values()])
SRGB = colour.RGB_COLOURSPACES["sRGB"]
EYE = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][WAVELENGTHS]
SENSOR = colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"][WAVELENGTHS]

RAW = (PATCHES * LIGHT) @ SENSOR / (LIGHT @ SENSOR)  # white-balanced
TRUE_LAB = colour.XYZ_to_Lab((PATCHES * LIGHT) @ EYE / (LIGHT @ EYE[:, 1]))


def objective(trial):
    matrix = np.zeros((3, 3))
    for row, column in np.argwhere(~np.eye(3, dtype=bool)):
        matrix[row, column] = trial.suggest_float(f"{'rgb'[column]}_in_{'rgb'[row]}", -1, 0.5)
    matrix += np.diag(1 - matrix.sum(axis=1))  # grey stays grey
    errors = colour.XYZ_to_Lab(RAW @ matrix.T @ SRGB.matrix_RGB_to_XYZ.T) - TRUE_LAB
    set_residuals(trial, np.append(errors, matrix))
    return float(np.mean(np.sum(errors**2, axis=1))), float(np.sum(matrix**2) / 3)


def run(sampler):
    study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
    study.optimize(objective, N_TRIALS)
    return study


def main(path="colour_matrix.png"):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    ours, plain = run(JanusMooCmixSampler(seed=0)), run(optuna.samplers.NSGAIISampler(seed=0))
    print(report(ours))
    axes = plots.plot_front(ours)
    front = np.array(sorted(trial.values for trial in plain.best_trials))
    axes.plot(*front.T, "k.--", linewidth=0.8, label="front of plain NSGA-II")
    axes.set(xscale="log", xlim=(2, 1500), ylim=(0.2, 3.5), title=f"After {N_TRIALS} trials each")
    axes.set(xlabel="mean squared colour error (CIELAB)", ylabel="noise power gain")
    axes.legend()
    plt.savefig(path, dpi=100)
    print(f"\nSaved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
