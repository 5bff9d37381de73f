"""Pretrained checkpoints of other libraries, as model folders. One file for each family."""
