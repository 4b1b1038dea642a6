"""Finds focus by frames, says how near it came, and sweeps through it. See docs/methods/focusing.md."""
