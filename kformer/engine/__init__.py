"""Running a model from Python: compiled once, in batches that suit the device, and checked."""
