"""What all suites share: the cache of runs, the measure, the pages and the check."""
