"""Text on its way to and from the model: corpus readers, the tokenizer and batches."""
