"""The bookkeeping of a run: checkpoints, the best model, the time budget and the log."""
