"""Strings to ids and back: cleaning, sentences, capitals and the tokenizers."""
