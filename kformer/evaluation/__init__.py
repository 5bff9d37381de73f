"""Scoring a model on a test set: against another model, and as a report to read."""
