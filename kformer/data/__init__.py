"""Pairs of sentences to training batches. Nothing here needs Keras."""
