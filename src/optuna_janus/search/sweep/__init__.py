"""Other categories and adjacent integers, at the best trial."""
