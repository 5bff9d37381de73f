"""What runs on tensors: a search that must use given phrases, and placing tags by attention."""
