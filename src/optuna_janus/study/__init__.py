"""Optuna studies to arrays and back."""
