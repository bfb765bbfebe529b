"""Plain data: the unit cube, finished and running trials, and their notes."""
