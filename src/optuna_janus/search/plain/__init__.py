"""Trials that need no model: first guesses, random points, and checks of the objective."""
