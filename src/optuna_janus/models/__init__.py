"""Arrays in, arrays out: the mathematics and its data types. Never imports Optuna."""
