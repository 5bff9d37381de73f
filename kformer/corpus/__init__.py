"""Corpus files to pairs of sentences. Nothing here needs Keras."""
