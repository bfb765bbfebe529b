"""Each runner lets one solver work on one problem, and returns arrays by name."""
