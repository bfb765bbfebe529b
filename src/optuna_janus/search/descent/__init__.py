"""Trust-region descents on a local model, and their restarts."""
