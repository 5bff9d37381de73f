"""Alternatives to parts of the paper's model. Each is chosen by one setting."""
