"""Expected improvement under a Gaussian process of the whole space."""
