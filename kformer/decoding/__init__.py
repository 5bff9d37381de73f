"""Searching for translations (section 6.1), from ids to ids."""
