"""Markdown and HTML pages, as documents to translate."""
