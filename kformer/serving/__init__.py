"""Serving an export: with the built-in server, or with TF Serving."""
