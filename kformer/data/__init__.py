"""Files to pairs, and pairs to training batches. Nothing here needs Keras."""
