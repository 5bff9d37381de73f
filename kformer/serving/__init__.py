"""Serving an export: TF Serving where it is installed, and else a preview server."""
