"""Strings to ids and back: cleaning, sentences, segments and the tokenizer."""
