"""Optuna's own samplers, by name."""

from functools import partial

from optuna import samplers

OPTUNA_PEERS = {
    "TPESampler": samplers.TPESampler,
    "TPESampler, 5 to start": partial(samplers.TPESampler, n_startup_trials=5),
    "GPSampler": samplers.GPSampler,
    "CmaEsSampler": samplers.CmaEsSampler,
    "NSGAIISampler": samplers.NSGAIISampler,
}
