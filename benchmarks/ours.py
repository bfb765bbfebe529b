"""Our side of every run. Editing this module leaves the peers' cached runs valid."""

import optuna_janus

NEVER = 10**9
ABLATIONS = {
    "ours, published settings": {
        "fuse_every": 4, "gn_lambda": 1.0, "gn_ridge": 1.0, "pseudo_mode": "linear",
        "fuse_start": 40, "gn_window": 80,
    },
    "ours, steps off": {"fuse_start": NEVER},
    "ours, CMIX off": {"cmix_candidate_frac": 0.0},
    "ours, bare host": {"fuse_start": NEVER, "cmix_candidate_frac": 0.0},
}  # fmt: skip


def record_errors(trial, errors):
    """Hand one simulation's ``Errors`` to the sampler, and return the objective's value."""
    residuals = errors.score(errors.residuals) if errors.score else errors.residuals
    optuna_janus.set_residuals(
        trial, residuals, sigma=errors.sigma, loss=errors.loss, scale=errors.scale
    )
    return errors.value


def record_losses(trial, losses):
    optuna_janus.set_component_losses(trial, losses)


def sampler(job, n_objectives=1, x0=None, sources=None):
    if n_objectives > 1:
        return optuna_janus.JanusMooCmixSampler(seed=job.seed)
    settings = {} if job.solver == "ours" else ABLATIONS[job.solver]
    return optuna_janus.JanusSampler(x0=x0, seed=job.seed, source_studies=sources, **settings)


def warm_sampler(job, sources):
    return optuna_janus.MetaLearnTPESampler(source_studies=sources, seed=job.seed)
