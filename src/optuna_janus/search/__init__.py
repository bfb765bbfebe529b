"""What to try next, in the unit cube. Never imports Optuna."""
