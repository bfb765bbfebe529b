"""Optuna samplers that use each trial's errors, and the studies that came before."""

from typing import TYPE_CHECKING, Any

from optuna_janus.analysis.recommendation import recommend
from optuna_janus.analysis.stopping import StopWhenConverged
from optuna_janus.analysis.summary import Report, report
from optuna_janus.analysis.uncertainty import Uncertainty, estimate_uncertainty
from optuna_janus.samplers.janus import JanusSampler
from optuna_janus.samplers.janus_moo import JanusMooCmixSampler
from optuna_janus.samplers.meta_learn_tpe import MetaLearnTPESampler
from optuna_janus.sources.loading import load_source
from optuna_janus.study.vectors import set_component_losses, set_residuals

if TYPE_CHECKING:
    from optuna_janus.analysis.importance import ImportanceEvaluator

__version__ = "0.2.0"
__all__ = [
    "ImportanceEvaluator",
    "JanusMooCmixSampler",
    "JanusSampler",
    "MetaLearnTPESampler",
    "Report",
    "StopWhenConverged",
    "Uncertainty",
    "estimate_uncertainty",
    "load_source",
    "recommend",
    "report",
    "set_component_losses",
    "set_residuals",
]


def __getattr__(name: str) -> Any:
    """The evaluator's base class imports scikit-learn if it is there, which takes a second."""
    if name != "ImportanceEvaluator":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from optuna_janus.analysis.importance import ImportanceEvaluator

    return ImportanceEvaluator
