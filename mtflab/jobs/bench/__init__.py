"""What the bench jobs share: opening a bench, one run on it, and a batch of runs."""
