"""What the bench reads from frames of the printed chart."""
