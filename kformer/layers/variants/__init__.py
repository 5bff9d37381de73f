"""Alternatives to parts of the paper's model. Each is chosen by one setting.

Each overrides a few methods of a part, as a user's own class would.
"""
