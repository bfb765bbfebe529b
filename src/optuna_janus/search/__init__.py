"""What to try next: proposers, the schedule that shares the trials, and admission."""
