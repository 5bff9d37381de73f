"""Training (section 5): ordinary `compile` and `fit`, and the care that a long run needs."""
