"""Steps from the Pareto front."""
