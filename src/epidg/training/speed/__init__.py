"""Ways to make a training step faster. None changes its result by more than rounding."""
