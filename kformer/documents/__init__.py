"""Filling a file with translations, whatever its format."""
