"""Runs with some of the samplers' constants replaced."""

import contextlib
from unittest import mock


def run(job, inner, constants):
    """``constants`` pairs dotted names within ``optuna_janus`` with their values."""
    with contextlib.ExitStack() as stack:
        for name, value in constants:
            stack.enter_context(mock.patch(f"optuna_janus.{name}", value))
        return inner(job)
