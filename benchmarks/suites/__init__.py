"""Each module declares one ``SUITE``: its problems, peers, seeds and targets."""
