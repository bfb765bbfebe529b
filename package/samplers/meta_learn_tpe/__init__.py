"""Re-exports the installed class: one that OptunaHub defines cannot be unpickled by a worker."""

try:
    from optuna_janus import MetaLearnTPESampler
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}. Install optuna-janus first: run `pip install .` in a clone of its repository."
    ) from error

__all__ = ["MetaLearnTPESampler"]
