"""Turning other libraries' pretrained checkpoints into model folders. Each family has a module."""
