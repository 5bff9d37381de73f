"""A model made ready for TF Serving."""
