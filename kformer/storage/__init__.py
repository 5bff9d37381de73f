"""A model on disk: its folder, its description and its card, in any release's format."""
